// Package library measures settle's library beside the helpers of client-go and controller-runtime.
package library

import (
	"net/http"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A Lab is a namespace, and clients whose requests are counted.
type Lab struct {
	namespace string
	config    *rest.Config
	clientset kubernetes.Interface
	direct    client.Client
	requests  atomic.Int64
}

// New returns a Lab in a namespace that exists.
func New(config *rest.Config, namespace string) (l *Lab, err error) {
	log.SetLogger(logr.Discard())
	l = &Lab{namespace: namespace, config: rest.CopyConfig(config)}
	l.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next, &l.requests} })
	if l.clientset, err = kubernetes.NewForConfig(l.config); err != nil {
		return nil, err
	}
	l.direct, err = client.New(l.config, client.Options{})
	return l, err
}

type counter struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.count.Add(1)
	return c.next.RoundTrip(request)
}
