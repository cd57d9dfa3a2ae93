// Package retry tells passing faults from lasting ones, paces new attempts, and bounds calls.
package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Transient reports whether the same request may well succeed later.
func Transient(err error) bool {
	var status apierrors.APIStatus
	var untrusted *tls.CertificateVerificationError
	var failed *net.OpError
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.As(err, &untrusted):
		return false
	case errors.As(err, &status):
		code := status.Status().Code
		// A list can expire between two pages, and is then begun anew.
		return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError || apierrors.IsResourceExpired(err)
	case errors.As(err, &failed):
		return failed.Op != "remote error" // a TLS alert: the server refuses our certificate
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || utilnet.IsTimeout(err) ||
		// net/http does not export its HTTP/2 errors.
		strings.Contains(err.Error(), "stream error") || strings.Contains(err.Error(), "http2: ")
}

// Pause paces the attempts of one operation. The zero Pause waits not at all
// the first time, then for a random time below a limit that doubles up to Cap.
type Pause struct {
	// Cap is the longest pause. Zero means one second.
	Cap   time.Duration
	limit time.Duration
}

// Next returns how long to wait before the next attempt.
func (p *Pause) Next() time.Duration {
	limit, most := p.limit, p.Cap
	if most == 0 {
		most = time.Second
	}
	p.limit = min(max(2*limit, 10*time.Millisecond), most)
	return limit/2 + rand.N(limit/2+1)
}

// Wait sleeps for the next pause, or for as long as cause asks with Retry-After.
func (p *Pause) Wait(ctx context.Context, cause error) error { return Sleep(ctx, p.Next(), cause) }

// Sleep waits for d, or for as long as cause asks with Retry-After. It returns
// ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration, cause error) error {
	if seconds, ok := apierrors.SuggestsClientDelay(cause); ok {
		d = max(d, time.Duration(seconds)*time.Second)
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}
