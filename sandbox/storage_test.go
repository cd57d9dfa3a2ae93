package sandbox_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/testenv"
)

func createClaim(t *testing.T, env *testenv.Env, class *string, annotations map[string]string) {
	t.Helper()
	must(env.Client.CoreV1().PersistentVolumeClaims(env.Namespace).Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", Annotations: annotations},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, create))(t)
}

func createClass(t *testing.T, env *testenv.Env, mode storagev1.VolumeBindingMode) {
	t.Helper()
	must(env.Client.StorageV1().StorageClasses().Create(t.Context(),
		&storagev1.StorageClass{ObjectMeta: named(env.Namespace), Provisioner: "disks.example.com", VolumeBindingMode: &mode}, create))(t)
}

func untilBound(t *testing.T, env *testenv.Env, size string) (claim *corev1.PersistentVolumeClaim) {
	t.Helper()
	testenv.Eventually(t, "a volume of "+size, func() bool {
		claim = must(env.Client.CoreV1().PersistentVolumeClaims(env.Namespace).Get(t.Context(), "data", get))(t)
		return claim.Status.Phase == corev1.ClaimBound && claim.Status.Capacity.Storage().String() == size
	})
	return claim
}

func TestClaimBindsGrowsAndTakesItsVolumeAlong(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	claims, volumes := env.Client.CoreV1().PersistentVolumeClaims(env.Namespace), env.Client.CoreV1().PersistentVolumes()
	createClaim(t, env, nil, nil)
	volume := untilBound(t, env, "1Gi").Spec.VolumeName

	must(claims.Patch(t.Context(), "data", types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`), metav1.PatchOptions{}))(t)
	untilBound(t, env, "2Gi")
	wantText(t, must(volumes.Get(t.Context(), volume, get))(t).Spec.Capacity.Storage().String(), "2Gi")

	must(0, claims.Delete(t.Context(), "data", metav1.DeleteOptions{}))(t)
	testenv.Eventually(t, "the volume to go", func() bool {
		_, err := volumes.Get(t.Context(), volume, get)
		return apierrors.IsNotFound(err)
	})
}

func TestClaimWaitsForTheClassInItsAnnotation(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	createClaim(t, env, nil, map[string]string{corev1.BetaStorageClassAnnotation: env.Namespace})
	untilEvent(t, env, "ProvisioningFailed", `"`+env.Namespace+`" not found`)
	createClass(t, env, storagev1.VolumeBindingImmediate)
	untilBound(t, env, "1Gi")
}

func TestClaimWaitsForItsFirstConsumer(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	createClass(t, env, storagev1.VolumeBindingWaitForFirstConsumer)
	createClaim(t, env, &env.Namespace, nil)
	untilEvent(t, env, "WaitForFirstConsumer", "waiting for first consumer")
	run(t, env, mounting(t, newPod(""), `persistentVolumeClaim: {claimName: data}`)).untilReady()
	untilBound(t, env, "1Gi")
}

func TestLoadBalancerGetsAnAddressUnlessItIsWithheld(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	services := env.Client.CoreV1().Services(env.Namespace)
	addressed := func(name string) func() bool {
		return func() bool {
			return len(must(services.Get(t.Context(), name, get))(t).Status.LoadBalancer.Ingress) == 1
		}
	}
	held, free := newService("held"), newService("free")
	held.Annotations = map[string]string{fate: "never-ready"}
	for _, service := range []*corev1.Service{held, free} {
		service.Spec.Type = corev1.ServiceTypeLoadBalancer
		must(services.Create(t.Context(), service, create))(t)
	}
	testenv.Eventually(t, "an address", addressed("free"))
	if addressed("held")() {
		t.Error("the withheld address was given")
	}
	must(services.Patch(t.Context(), "held", types.MergePatchType, []byte(healed), metav1.PatchOptions{}))(t)
	testenv.Eventually(t, "the withheld address", addressed("held"))
}
