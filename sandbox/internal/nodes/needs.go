package nodes

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A source is a kind that pods take their configuration from, in a kubelet's words.
type source struct{ kind, word, unmountableKey string }

var (
	configMap = source{"ConfigMap", "configmap", "configmap references non-existent config key: "}
	secret    = source{"Secret", "secret", "references non-existent secret key: "}
)

// A need is a ConfigMap or Secret, or a key in one, without which a container
// cannot start.
type need struct {
	source
	name, key string
	mounted   bool
}

type needs []need

func (all *needs) add(n need, optional *bool, items ...corev1.KeyToPath) {
	// A controller puts the cluster's certificate into every namespace.
	if optional != nil && *optional || n.source == configMap && n.name == "kube-root-ca.crt" {
		return
	}
	if len(items) == 0 {
		*all = append(*all, n)
	}
	for _, item := range items {
		n.key = item.Key
		*all = append(*all, n)
	}
}

func environmentNeeds(c *corev1.Container) (all needs) {
	for _, from := range c.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			all.add(need{source: configMap, name: ref.Name}, ref.Optional)
		}
		if ref := from.SecretRef; ref != nil {
			all.add(need{source: secret, name: ref.Name}, ref.Optional)
		}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			all.add(need{source: configMap, name: ref.Name, key: ref.Key}, ref.Optional)
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			all.add(need{source: secret, name: ref.Name, key: ref.Key}, ref.Optional)
		}
	}
	return all
}

func volumeNeeds(v corev1.Volume) (all needs) {
	if ref := v.ConfigMap; ref != nil {
		all.add(need{source: configMap, name: ref.Name, mounted: true}, ref.Optional, ref.Items...)
	}
	if ref := v.Secret; ref != nil {
		all.add(need{source: secret, name: ref.SecretName, mounted: true}, ref.Optional, ref.Items...)
	}
	if v.Projected == nil {
		return all
	}
	for _, part := range v.Projected.Sources {
		if ref := part.ConfigMap; ref != nil {
			all.add(need{source: configMap, name: ref.Name, mounted: true}, ref.Optional, ref.Items...)
		}
		if ref := part.Secret; ref != nil {
			all.add(need{source: secret, name: ref.Name, mounted: true}, ref.Optional, ref.Items...)
		}
	}
	return all
}

// lacks says why a need is not met, or returns "" if the pod may go on. It
// asks the server: a cache could lag, and would hold every Secret in memory.
func (s *Simulator) lacks(ctx context.Context, pod *corev1.Pod, n need) (string, error) {
	type question struct {
		namespace string
		need
	}
	// Fifty held pods ask as often as one.
	if lack, ok := s.lacking.Get(question{pod.Namespace, n}); ok {
		return lack.(string), nil
	}
	keys, err := s.keys(ctx, pod.Namespace, n)
	var lack string
	verb := "update"
	switch {
	case apierrors.IsNotFound(err):
		lack, verb = fmt.Sprintf("%s %q not found", n.word, n.name), "create"
	case err != nil || n.key == "" || keys.Has(n.key):
		return "", err
	case n.mounted:
		lack = n.unmountableKey + n.key
	default:
		lack = fmt.Sprintf("couldn't find key %s in %s %s/%s", n.key, n.kind, pod.Namespace, n.name)
	}
	if n.source == secret && !s.Strict {
		if excused, err := s.excuse(ctx, pod.Namespace, n, verb); excused || err != nil {
			return "", err
		}
	}
	s.lacking.Set(question{pod.Namespace, n}, lack, recheck/2)
	return lack, nil
}

func (s *Simulator) keys(ctx context.Context, namespace string, n need) (sets.Set[string], error) {
	if n.source == secret {
		found, err := s.client.CoreV1().Secrets(namespace).Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return sets.KeySet(found.Data), nil
	}
	found, err := s.client.CoreV1().ConfigMaps(namespace).Get(ctx, n.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	keys := sets.KeySet(found.Data)
	if n.mounted { // variables cannot hold binary data
		keys.Insert(slices.Collect(maps.Keys(found.BinaryData))...)
	}
	return keys, nil
}
