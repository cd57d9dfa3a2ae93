package view

import (
	"path"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// groups maps each built-in API group to the folder of its Go types.
var groups = map[string]string{
	"":                             "core",
	"admissionregistration.k8s.io": "admissionregistration",
	"apiextensions.k8s.io":         "apiextensions",
	"apiregistration.k8s.io":       "apiregistration",
	"apps":                         "apps",
	"authentication.k8s.io":        "authentication",
	"authorization.k8s.io":         "authorization",
	"autoscaling":                  "autoscaling",
	"batch":                        "batch",
	"certificates.k8s.io":          "certificates",
	"coordination.k8s.io":          "coordination",
	"discovery.k8s.io":             "discovery",
	"events.k8s.io":                "events",
	"extensions":                   "extensions",
	"flowcontrol.apiserver.k8s.io": "flowcontrol",
	"internal.apiserver.k8s.io":    "apiserverinternal",
	"lifecycle.k8s.io":             "lifecycle",
	"networking.k8s.io":            "networking",
	"node.k8s.io":                  "node",
	"policy":                       "policy",
	"rbac.authorization.k8s.io":    "rbac",
	"resource.k8s.io":              "resource",
	"scheduling.k8s.io":            "scheduling",
	"storage.k8s.io":               "storage",
	"storagemigration.k8s.io":      "storagemigration",
}

// packages maps the import path above a version's Go types to their group.
var packages = func() map[string]string {
	m := map[string]string{
		"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions": "apiextensions.k8s.io",
		"k8s.io/kube-aggregator/pkg/apis/apiregistration":       "apiregistration.k8s.io",
	}
	for group, folder := range groups {
		m["k8s.io/api/"+folder] = group
	}
	return m
}()

// BuiltIn reports whether the API server serves the kind without a CRD.
func BuiltIn(kind schema.GroupKind) bool {
	_, ok := groups[kind.Group]
	return ok && kind.Kind != ""
}

// Kind returns the kind of obj. Typed clients leave TypeMeta empty, so built-in
// kinds are known by their Go type. It is empty for other types without TypeMeta.
func Kind(obj runtime.Object) schema.GroupVersionKind {
	if _, ok := obj.(runtime.Unstructured); !ok {
		t := reflect.Indirect(reflect.ValueOf(obj)).Type()
		parent, version := path.Split(t.PkgPath())
		if group, ok := packages[strings.TrimSuffix(parent, "/")]; ok {
			return schema.GroupVersionKind{Group: group, Version: version, Kind: t.Name()}
		}
	}
	kind := obj.GetObjectKind().GroupVersionKind()
	if kind.Version == "" {
		return schema.GroupVersionKind{}
	}
	return kind
}
