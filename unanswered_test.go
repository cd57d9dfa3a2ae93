package settle_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/settle/settle"
)

var retryAll = settle.RetryOn(func(error) bool { return true })

// answerWith lets the next write reach the server, and replaces the reply.
func answerWith(code int, body, retryAfter string) func(lab) {
	return func(l lab) {
		l.once(request.Write, func(send sender) (*http.Response, error) {
			check(must(send()).Body.Close())
			reply := response(code, body)
			if retryAfter != "" {
				reply.Header.Set("Retry-After", retryAfter)
			}
			return reply, nil
		})
	}
}

var losses = map[string]func(lab){
	"cut off":               func(l lab) { l.loseReply(request.Write, io.ErrUnexpectedEOF) },
	"in a proxy's words":    func(l lab) { l.loseReply(request.Write, errors.New("tunnel collapsed")) },
	"gateway timeout":       answerWith(http.StatusGatewayTimeout, "", ""),
	"garbled":               answerWith(http.StatusOK, `{"kind":`, ""),
	"repeated by client-go": answerWith(http.StatusInternalServerError, "", "0"),
}

func TestALostReplyNeverMakesAChangeTwice(t *testing.T) {
	t.Parallel()
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.createWidget(`{parts: [{name: a}]}`)
			for i, opts := range [][]settle.UpdateOption{nil, {retryAll}} {
				lose(l)
				_, err := l.widgets().Update(t.Context(), l.storedWidget(), grow, opts...)
				failsWith(t, err, settle.ErrUncertain)
				equal(t, "size", l.storedWidget().Spec.Size, i+1)

				lose(l)
				_, err = l.widgets().Update(t.Context(), l.storedWidget(), func(w *Widget) error { w.Spec.Parts[0].Count++; return nil }, opts...)
				failsWith(t, err, settle.ErrUncertain)
				equal(t, "count", l.storedWidget().Spec.Parts[0].Count, i+1)
			}
			lose(l)
			_, err := l.maps().CreateOrPatch(t.Context(), l.settings(), increment, retryAll)
			failsWith(t, err, settle.ErrUncertain)
			l.hasSettings("n", "1")
		})
	}
}

func TestALostReplyIsResolvedWhereThatIsSafe(t *testing.T) {
	t.Parallel()
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			lose(l)
			cm := mapIs(t, settle.Created)(l.maps().CreateOrPatch(t.Context(), l.settings(), set("a", "1"), retryAll))
			lose(l)
			mapIs(t, settle.Updated)(l.maps().Update(t.Context(), cm, set("a", "2"), retryAll))
			l.hasSettings("a", "2")
		})
	}
}

func TestAWriteThatDidNotLandIsRepeated(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings()
	l.once(request.Write, func(sender) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
	cm = mapIs(t, settle.Updated)(l.maps().Update(t.Context(), cm, increment, retryAll))
	l.hasSettings("n", "1")

	l.once(request.Write, func(sender) (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: errors.New("refused")} })
	if _, err := l.maps().Update(t.Context(), cm, increment); err == nil || errors.Is(err, settle.ErrUncertain) {
		t.Errorf("got %v, want a certain failure", err)
	}
}
