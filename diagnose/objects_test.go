package diagnose_test

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// edit changes a pod's template.
type edit func(*corev1.PodTemplateSpec)

func annotate(key, value string) edit {
	return func(t *corev1.PodTemplateSpec) { t.Annotations[key] = value }
}

func fate(fate string) edit { return annotate(fateKey, fate) }

func container(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "example.com/" + name + ":1"}
}

func beside(name, fate string) edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers, t.Annotations[fateKey+"."+name] = append(t.Spec.Containers, container(name)), fate
	}
}

func before(name, fate string, policy *corev1.ContainerRestartPolicy) edit {
	return func(t *corev1.PodTemplateSpec) {
		c := container(name)
		c.RestartPolicy = policy
		t.Spec.InitContainers, t.Annotations[fateKey+"."+name] = append(t.Spec.InitContainers, c), fate
	}
}

func mount(source corev1.VolumeSource) edit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		t.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
}

func template(name string, edits []edit) corev1.PodTemplateSpec {
	t := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container(name)}},
	}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func selector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func deployment(name string, edits ...edit) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{Selector: selector(name), Template: template(name, edits)}}
}

func statefulSet(name string, edits ...edit) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{Selector: selector(name), Template: template(name, edits)}}
}

func daemonSet(name string, edits ...edit) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{Selector: selector(name), Template: template(name, edits)}}
}

func job(name string, policy corev1.RestartPolicy, retries int32, edits ...edit) *batchv1.Job {
	t := template(name, edits)
	t.Spec.RestartPolicy = policy
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{BackoffLimit: &retries, Template: t}}
}

func pod(name string, edits ...edit) *corev1.Pod {
	t := template(name, edits)
	t.Name = name
	return &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
}

func claim(name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}
