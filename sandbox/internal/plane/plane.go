// Package plane runs etcd, the API server, the controller manager and the
// scheduler on loopback.
package plane

import (
	"context"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/settle/settle/sandbox/internal/proc"
)

// A Plane is a running control plane.
type Plane struct {
	bin      string
	release  *version.Version
	group    *proc.Group
	identity *identity
	token    string
	tunnel   *http.Server
	port     int

	restarting sync.Mutex
	servers    map[string]*proc.Process
}

// Start runs the programs in bin, and returns when the API server is ready.
func Start(ctx context.Context, bin string) (*Plane, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(temp, "settle-sandbox-")
	if err != nil {
		return nil, err
	}
	group, err := proc.NewGroup(dir)
	if err != nil {
		return nil, err
	}
	p := &Plane{bin: bin, group: group, token: rand.Text(), servers: map[string]*proc.Process{}}
	if err := p.boot(ctx); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

func (p *Plane) boot(ctx context.Context) error {
	if err := p.launch("etcd", etcdFlags()); err != nil {
		return err
	}
	if err := p.readVersion(ctx); err != nil {
		return err
	}
	if err := p.writeFiles(); err != nil {
		return err
	}
	if err := p.Await(ctx, "etcd to listen", func(context.Context) error {
		_, err := os.Stat(p.group.Path(etcdSocket))
		return err
	}); err != nil {
		return err
	}
	if err := retryTakenPort(func() (err error) {
		if p.port, err = freePort(); err != nil {
			return err
		}
		return p.startAPIServer(ctx)
	}); err != nil {
		return err
	}
	if err := p.writeKubeconfig(); err != nil {
		return err
	}
	if err := p.launch("kube-controller-manager", controllerFlags()); err != nil {
		return err
	}
	return p.launch("kube-scheduler", schedulerFlags())
}

func (p *Plane) readVersion(ctx context.Context) error {
	path := filepath.Join(p.bin, apiServer)
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		p.release, err = version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes "))
	}
	if err != nil {
		return fmt.Errorf("ask %s for its version: %w", path, err)
	}
	return nil
}

func (p *Plane) writeFiles() (err error) {
	if p.identity, err = newIdentity(pkix.Name{CommonName: "settle-sandbox"}); err != nil {
		return err
	}
	signer, err := newIdentity(pkix.Name{CommonName: "service-accounts"})
	if err != nil {
		return err
	}
	listener, err := p.Listen()
	if err != nil {
		return err
	}
	p.tunnel = serveTunnel(listener)
	for name, content := range map[string][]byte{
		certFile:       p.identity.certPEM,
		keyFile:        p.identity.keyPEM,
		signingKeyFile: signer.keyPEM,
		tokenFile:      []byte(p.token + ",admin,admin,system:masters\n"),
		egressFile:     egressConfig(listener.Addr()),
	} {
		if err := os.WriteFile(p.group.Path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plane) writeKubeconfig() error {
	const name = "settle-sandbox"
	return clientcmd.WriteToFile(clientapi.Config{
		Clusters:       map[string]*clientapi.Cluster{name: {Server: p.Config().Host, CertificateAuthorityData: p.identity.certPEM}},
		AuthInfos:      map[string]*clientapi.AuthInfo{name: {Token: p.token}},
		Contexts:       map[string]*clientapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, p.Kubeconfig())
}

// Config returns a new configuration for the administrator, with no rate limit.
func (p *Plane) Config() *rest.Config {
	return &rest.Config{
		Host:            fmt.Sprintf("https://127.0.0.1:%d", p.port),
		BearerToken:     p.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: append([]byte(nil), p.identity.certPEM...)},
		QPS:             -1,
	}
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (p *Plane) Kubeconfig() string { return p.group.Path(kubeconfigFile) }

// Version returns the API server's release, such as "1.34.3".
func (p *Plane) Version() string { return p.release.String() }

// Stop kills the servers and removes their folder.
func (p *Plane) Stop() error {
	err := p.group.Close()
	if p.tunnel != nil {
		err = errors.Join(err, p.tunnel.Close())
	}
	return err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
