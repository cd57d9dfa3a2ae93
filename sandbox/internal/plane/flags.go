package plane

import (
	"net/netip"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
)

// Files in the sandbox's folder, which is every server's working directory.
const (
	certFile       = "sandbox.crt"
	keyFile        = "sandbox.key"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
	egressFile     = "egress.yaml"
	kubeconfigFile = "kubeconfig"

	// etcd asks for no password, so it listens on sockets in the private
	// folder. It wants their names in the form host:port.
	etcdSocket = "localhost:2379"
	peerSocket = "localhost:2380"
)

// serviceRange is on loopback, so that calls to a Service stay on this machine.
var serviceRange = netip.MustParsePrefix("127.96.0.0/16")

func etcdFlags() []string {
	return []string{
		"--name=sandbox", "--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=unix://" + etcdSocket, "--advertise-client-urls=unix://" + etcdSocket,
		"--listen-peer-urls=unix://" + peerSocket, "--initial-advertise-peer-urls=unix://" + peerSocket,
		"--initial-cluster=sandbox=unix://" + peerSocket,
		"--heartbeat-interval=20", "--election-timeout=200", // a lone member need not wait for votes
	}
}

func apiServerFlags(port int, release *version.Version) []string {
	flags := []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile, "--cert-dir=.",
		"--token-auth-file=" + tokenFile, "--authorization-mode=RBAC",
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--kubelet-preferred-address-types=InternalIP", "--kubelet-certificate-authority=" + certFile,
		"--kubelet-client-certificate=" + certFile, "--kubelet-client-key=" + keyFile,
		"--egress-selector-config-file=" + egressFile,
		"--endpoint-reconciler-type=none", "--allow-privileged", "--profiling=false",
		"--disable-admission-plugins=TaintNodesByCondition",
		"--service-cluster-ip-range=" + serviceRange.String(),
	}
	if api, gated := mutatingPolicyAPI[release.Minor()]; gated {
		flags = append(flags, "--feature-gates=MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/"+api+"=true")
	}
	return flags
}

// mutatingPolicyAPI gives the API version of MutatingAdmissionPolicy in each
// minor release that has it behind a gate.
var mutatingPolicyAPI = map[uint]string{32: "v1alpha1", 33: "v1alpha1", 34: "v1beta1", 35: "v1beta1"}

func schedulerFlags() []string {
	return []string{
		"--kubeconfig=" + kubeconfigFile, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=2000", "--kube-api-burst=4000",
	}
}

func controllerFlags() []string {
	return append(schedulerFlags(),
		"--controllers=*,-node-lifecycle-controller", // the nodes send no heartbeats
		"--pvclaimbinder-sync-period=1s",
		"--root-ca-file="+certFile, "--service-account-private-key-file="+signingKeyFile,
		"--flex-volume-plugin-dir=volume-plugins", // by default it creates one under /usr
		"--service-cluster-ip-range="+serviceRange.String(),
	)
}
