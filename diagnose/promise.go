package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/tree"
)

// errUnpublished is for a kind that the server does not describe yet, as just after its CRD was created.
var errUnpublished = errors.New("the kind is not published")

// promise is what the schema of one kind says about its status.
type promise struct {
	*reading
	value health.Promise
}

// promiseOf returns the promise of p's kind. Until that has been looked up, a report is expected.
func (d *Doctor) promiseOf(p *patient) health.Promise {
	if p.kind.Empty() || d.client.Discovery().RESTClient() == nil { // a fake has none
		return health.PromiseUnknown
	}
	pr := d.promises[p.kind]
	if pr == nil {
		pr = &promise{reading: d.beginReading(), value: health.PromiseStatus}
		d.promises[p.kind] = pr
		go d.persist(d.ctx, pr.reading, func() bool { return d.lookUp(p.kind, pr) })
	}
	pr.readers.Insert(p.uid)
	return pr.value
}

func (d *Doctor) lookUp(kind schema.GroupVersionKind, pr *promise) (over bool) {
	value, err := d.promiseFromCRD(kind)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		value, err = d.promiseFromOpenAPI(kind)
	}
	d.locked(func() {
		if pr.value = value; apierrors.IsForbidden(err) {
			d.refuse(pr.reading, "the schema of "+kind.GroupKind().String())
		}
	})
	return err == nil || apierrors.IsForbidden(err)
}

func (d *Doctor) promiseFromCRD(kind schema.GroupVersionKind) (health.Promise, error) {
	var served metav1.APIResourceList
	if err := d.getJSON(&served, "/apis", kind.Group, kind.Version); err != nil {
		return health.PromiseUnknown, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			var crd unstructured.Unstructured
			err := d.getJSON(&crd.Object, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", resource.Name+"."+kind.Group)
			return health.PromiseOf(&crd, kind.Version), err
		}
	}
	return health.PromiseUnknown, errUnpublished
}

// promiseFromOpenAPI needs no role, and also knows the kinds of aggregated APIs.
func (d *Doctor) promiseFromOpenAPI(kind schema.GroupVersionKind) (health.Promise, error) {
	var document struct {
		Components struct{ Schemas map[string]tree.Map }
	}
	if err := d.getJSON(&document, "/openapi/v3/apis", kind.Group, kind.Version); err != nil {
		return health.PromiseUnknown, err
	}
	schemas := document.Components.Schemas
	for _, s := range schemas {
		for _, of := range tree.Maps(s, "x-kubernetes-group-version-kind") {
			if of["group"] == kind.Group && of["version"] == kind.Version && of["kind"] == kind.Kind {
				return health.PromiseOfSchema(inlineStatus(s, schemas)), nil
			}
		}
	}
	return health.PromiseUnknown, errUnpublished
}

// inlineStatus replaces a reference to the schema of the status with that schema.
func inlineStatus(s tree.Map, schemas map[string]tree.Map) tree.Map {
	at := tree.Path{"properties", "status"}
	status := tree.At[tree.Map](s, at...)
	for _, part := range append(tree.Maps(status, "allOf"), status) {
		if target := schemas[path.Base(tree.At[string](part, "$ref"))]; target != nil {
			return tree.With(s, at, target)
		}
	}
	return s
}

func (d *Doctor) getJSON(into any, segments ...string) error {
	ctx, cancel := context.WithTimeout(d.ctx, requestTimeout)
	defer cancel()
	body, err := d.client.Discovery().RESTClient().Get().AbsPath(segments...).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
