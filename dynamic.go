package settle

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// ForDynamic returns the client of any resource, namespaced or not:
//
//	widgets := settle.ForDynamic(dynamicClient.Resource(widgetResource))
func ForDynamic(resource dynamic.NamespaceableResourceInterface, opts ...Option) *Client[*unstructured.Unstructured] {
	return For(func(namespace string) dynamicAPI { return dynamicAPI{resource.Namespace(namespace)} }, opts...)
}

// dynamicAPI drops the subresource arguments that generated clients lack.
type dynamicAPI struct{ dynamic.ResourceInterface }

func (d dynamicAPI) Get(ctx context.Context, name string, opts metav1.GetOptions) (*unstructured.Unstructured, error) {
	return d.ResourceInterface.Get(ctx, name, opts)
}

func (d dynamicAPI) Create(ctx context.Context, obj *unstructured.Unstructured, opts metav1.CreateOptions) (*unstructured.Unstructured, error) {
	return d.ResourceInterface.Create(ctx, obj, opts)
}

func (d dynamicAPI) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	return d.ResourceInterface.Delete(ctx, name, opts)
}
