package sandbox_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/testenv"
)

func TestPodIsHeldUntilItsConfigurationAppears(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ container, volume, want string }{
		"envFrom ConfigMap": {container: `envFrom: [{configMapRef: {name: late}}]`, want: `configmap "late" not found`},
		"envFrom Secret":    {container: `envFrom: [{secretRef: {name: late}}]`, want: `secret "late" not found`},
		"env ConfigMap key": {container: `env: [{name: A, valueFrom: {configMapKeyRef: {name: empty, key: k}}}]`, want: "couldn't find key k in ConfigMap "},
		"env Secret key":    {container: `env: [{name: A, valueFrom: {secretKeyRef: {name: empty, key: k}}}]`, want: "couldn't find key k in Secret "},
		"ConfigMap volume":  {volume: `configMap: {name: late}`, want: `configmap "late" not found`},
		"Secret volume":     {volume: `secret: {secretName: late}`, want: `secret "late" not found`},
		"ConfigMap item":    {volume: `configMap: {name: empty, items: [{key: k, path: k}]}`, want: "configmap references non-existent config key: k"},
		"projected item":    {volume: `projected: {sources: [{secret: {name: empty, items: [{key: k, path: k}]}}]}`, want: "references non-existent secret key: k"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, pod := testenv.New(t), newPod("")
			maps, secrets := env.Client.CoreV1().ConfigMaps(env.Namespace), env.Client.CoreV1().Secrets(env.Namespace)
			must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("empty")}, create))(t)
			must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: named("empty")}, create))(t)

			var s *story
			if tc.volume == "" {
				must(0, yaml.Unmarshal([]byte(tc.container), &pod.Spec.Containers[0]))(t)
				s = run(t, env, pod)
				wantText(t, s.untilWaiting("CreateContainerConfigError").State.Waiting.Message, tc.want)
			} else {
				s = run(t, env, mounting(t, pod, tc.volume))
				s.untilWaiting("ContainerCreating")
				s.untilEvent("FailedMount", `MountVolume.SetUp failed for volume "v" : `+tc.want)
			}

			data := map[string]string{"k": "v"}
			must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("late")}, create))(t)
			must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: named("late")}, create))(t)
			must(maps.Update(t.Context(), &corev1.ConfigMap{ObjectMeta: named("empty"), Data: data}, metav1.UpdateOptions{}))(t)
			must(secrets.Update(t.Context(), &corev1.Secret{ObjectMeta: named("empty"), StringData: data}, metav1.UpdateOptions{}))(t)
			s.untilReady()
		})
	}
}

func mounting(t *testing.T, pod *corev1.Pod, source string) *corev1.Pod {
	t.Helper()
	pod.Spec.Volumes = []corev1.Volume{{Name: "v"}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/v"}}
	must(0, yaml.Unmarshal([]byte(source), &pod.Spec.Volumes[0]))(t)
	return pod
}

func TestOptionalConfigurationHoldsNothing(t *testing.T) {
	t.Parallel()
	run(t, testenv.New(t), mounting(t, newPod(""), `secret: {secretName: absent, optional: true}`)).untilReady()
}

// A kubelet sets up only the volumes that some container uses.
func TestUnusedVolumeHoldsNothing(t *testing.T) {
	t.Parallel()
	pod := mounting(t, newPod(""), `secret: {secretName: absent}`)
	pod.Spec.Containers[0].VolumeMounts = nil
	run(t, testenv.New(t), pod).untilReady()
}
