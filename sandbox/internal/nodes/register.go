package nodes

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const hostIP = "127.0.0.1"

// register creates the nodes and the default StorageClass.
func (s *Simulator) register(ctx context.Context) error {
	for i := range s.Nodes {
		node := s.node(i)
		s.nodeNames.Insert(node.Name)
		if _, err := s.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("register a node: %w", err)
		}
	}
	_, err := s.client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "standard",
			Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner:          driver,
		AllowVolumeExpansion: new(true),
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create the default StorageClass: %w", err)
	}
	return nil
}

func (s *Simulator) node(index int) *corev1.Node {
	name := fmt.Sprintf("sandbox-%d", index+1)
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("10000"),
		corev1.ResourceMemory:           resource.MustParse("100Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Pi"),
		corev1.ResourcePods:             resource.MustParse("10000"),
	}
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:       name,
			corev1.LabelOSStable:       "linux",
			corev1.LabelArchStable:     runtime.GOARCH,
			"beta.kubernetes.io/os":    "linux",
			"beta.kubernetes.io/arch":  runtime.GOARCH,
			corev1.LabelTopologyRegion: "sandbox",
			corev1.LabelTopologyZone:   fmt.Sprintf("sandbox-%c", 'a'+index%3),
		}},
		Status: corev1.NodeStatus{
			Capacity:    room,
			Allocatable: room,
			Conditions: []corev1.NodeCondition{
				condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
				condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
				condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
				condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"),
			},
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: hostIP}, {Type: corev1.NodeHostName, Address: name}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{
				KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(s.Kubelet.Addr().(*net.TCPAddr).Port)},
			},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: "v" + s.Version, OperatingSystem: "linux", Architecture: runtime.GOARCH,
				OSImage: "settle sandbox (simulated)", ContainerRuntimeVersion: "simulated://" + s.Version,
			},
		},
	}
}

// addresses hands out one half of 198.18.0.0/15, a range that is reserved for
// benchmarks and routed nowhere. It starts over when the half is used up.
type addresses struct {
	half   byte
	issued atomic.Uint32
}

func newAddresses(half byte) *addresses { return &addresses{half: half} }

func (a *addresses) next() string {
	n := a.issued.Add(1) - 1
	return net.IPv4(198, a.half, byte(n/254), byte(n%254+1)).String()
}
