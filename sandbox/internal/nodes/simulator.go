// Package nodes plays the parts of a cluster that lie outside its control
// plane: kubelets, a storage provisioner and a load balancer.
package nodes

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Options are what a Simulator needs. Every field is required.
type Options struct {
	Config  *rest.Config
	Kubelet net.Listener // where the API server fetches logs; the Simulator closes it
	Version string
	Nodes   int
	Strict  bool
	Warn    func(string)
}

// A Simulator reacts to objects until it is stopped. It sends nothing while
// the cluster is at rest.
type Simulator struct {
	Options
	client  kubernetes.Interface
	kubelet *http.Server
	cancel  context.CancelFunc
	running sync.WaitGroup

	// Followed objects.
	pods *mirror[*corev1.Pod]

	podQueue *queue

	podAddresses, balancerAddresses *addresses

	warnings sync.Mutex
	warned   map[string]bool
}

// Start registers the nodes and begins to simulate. ctx bounds the start only.
func Start(ctx context.Context, opts Options) (_ *Simulator, err error) {
	// client-go logs each dropped watch; the host program's output is not ours.
	life, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	s := &Simulator{
		Options: opts, cancel: cancel, warned: map[string]bool{},
		podAddresses: newAddresses(18), balancerAddresses: newAddresses(19),
	}
	s.kubelet = &http.Server{Handler: s.kubeletAPI(), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	s.running.Go(func() { _ = s.kubelet.Serve(opts.Kubelet) })
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()

	config := rest.CopyConfig(opts.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "kubelet"
	config.WarningHandler = rest.NoWarnings{}
	if s.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if err := s.register(ctx); err != nil {
		return nil, err
	}
	return s, s.follow(ctx, life)
}

// Stop ends the simulation and waits for its goroutines.
func (s *Simulator) Stop() {
	s.cancel()
	_ = s.kubelet.Close()
	s.running.Wait()
}

// warnOnce passes on the first message about each subject.
func (s *Simulator) warnOnce(subject, message string) {
	s.warnings.Lock()
	defer s.warnings.Unlock()
	if !s.warned[subject] {
		s.warned[subject] = true
		s.Warn(message)
	}
}
