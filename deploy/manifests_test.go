package deploy_test

import (
	"fmt"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/settle/settle/internal/tree"
)

// doc is a manifest. Its methods return changed copies.
type doc tree.Map

func parse(format string, args ...any) doc {
	var content tree.Map
	if err := utilyaml.Unmarshal(fmt.Appendf(nil, format, args...), &content); err != nil {
		panic(err)
	}
	return content
}

func path(text string) tree.Path {
	p, err := tree.ParsePath(text)
	if err != nil {
		panic(err)
	}
	return p
}

func (d doc) name() string                    { return tree.At[string](d, "metadata", "name") }
func (d doc) uid() string                     { return tree.At[string](d, "metadata", "uid") }
func (d doc) get(field string) any            { return tree.Get(d, path(field)...) }
func (d doc) set(field string, value any) doc { return tree.With(d, path(field), value) }
func (d doc) annotate(key, value string) doc  { return d.set("metadata.annotations["+key+"]", value) }
func (d doc) label(key, value string) doc     { return d.set("metadata.labels["+key+"]", value) }
func (d doc) wave(n string) doc               { return d.annotate("argocd.argoproj.io/sync-wave", n) }
func (d doc) dependsOn(ref string) doc        { return d.annotate("config.kubernetes.io/depends-on", ref) }
func (d doc) in(namespace string) doc         { return d.set("metadata.namespace", namespace) }

func (d doc) fate(fate string) doc {
	return d.set("spec.template.metadata.annotations[settle.dev/sandbox-fate]", fate)
}

// broken fails at once.
func (d doc) broken() doc { return d.fate("missing-image") }

func (d doc) image(image string) doc {
	return d.set("spec.template.spec.containers", []any{tree.Map{"name": "main", "image": image}})
}

// selecting gives a workload another selector, which is immutable.
func (d doc) selecting(app string) doc {
	return d.set("spec.selector.matchLabels.app", app).set("spec.template.metadata.labels.app", app)
}

func (d doc) mounting(volumes ...doc) doc {
	var list []any
	for i, volume := range volumes {
		source := map[string]string{"Secret": "secret: {secretName: %s}", "ConfigMap": "configMap: {name: %s}", "PersistentVolumeClaim": "persistentVolumeClaim: {claimName: %s}"}
		list = append(list, tree.Map(parse("{name: v%d, "+source[volume["kind"].(string)]+"}", i, volume.name())))
	}
	return d.set("spec.template.spec.volumes", list)
}

func object(apiVersion, kind, name string) doc {
	return parse(`{apiVersion: %s, kind: %s, metadata: {name: %s}}`, apiVersion, kind, name)
}

func namespace(name string) doc { return object("v1", "Namespace", name) }

func configMap(name, value string) doc { return object("v1", "ConfigMap", name).set("data.key", value) }

func secret(name string) doc {
	return object("v1", "Secret", name).set("data.password", "aHVudGVyMi1vbGQ=")
}

func service(name string) doc {
	return object("v1", "Service", name).set("spec.ports", []any{tree.Map{"name": "http", "port": 80}})
}

func deployment(name string) doc {
	return object("apps/v1", "Deployment", name).selecting(name).image("app:1")
}

func job(name string) doc {
	return object("batch/v1", "Job", name).image("job:1").set("spec.template.spec.restartPolicy", "Never").set("spec.backoffLimit", 0)
}

func claim(name, size string) doc {
	return object("v1", "PersistentVolumeClaim", name).set("spec.accessModes", []any{"ReadWriteOnce"}).set("spec.resources.requests.storage", size)
}

func statefulSet(name string) doc {
	return object("apps/v1", "StatefulSet", name).selecting(name).image("db:1").set("spec.serviceName", name)
}

func (d doc) claiming(template doc) doc {
	return d.set("spec.volumeClaimTemplates", []any{tree.Untyped(template)})
}

// definition defines Widget in a group of the site's own. With promises, its schema has conditions.
func (s site) definition(promises bool) doc {
	status := ""
	if promises {
		status = `, status: {type: object, properties: {conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`
	}
	return parse(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties: {spec: {type: object, properties: {colour: {type: string}, size: {type: integer, minimum: 1}}}%s}
`, s.Namespace, status)
}

func (s site) widget(name string) doc {
	return object(s.Namespace+".example.com/v1", "Widget", name).set("spec.size", 1)
}

func scaler(d doc) doc {
	return object("autoscaling/v2", "HorizontalPodAutoscaler", d.name()).set("spec.maxReplicas", 5).
		set("spec.scaleTargetRef", tree.Map{"apiVersion": "apps/v1", "kind": "Deployment", "name": d.name()})
}
