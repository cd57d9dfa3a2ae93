package deploy_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/deploy"
	"github.com/settle/settle/internal/testenv"
)

func Example() {
	ctx, config, namespace := context.Background(), testenv.Cluster().Config(), testenv.Namespace()

	deployer, err := deploy.New(config, deploy.Options{Namespace: namespace})
	if err != nil {
		log.Fatal(err)
	}
	objects, err := deploy.Objects(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "settings"},
		Data:       map[string]string{"colour": "green"},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := deployer.Apply(ctx, "shop", objects)
	for _, object := range result.Objects {
		fmt.Println(object.Kind, object.Name, object.Outcome, object.State)
	}

	fmt.Println(err)
	// Output:
	// ConfigMap settings Created Ready
	// <nil>
}
