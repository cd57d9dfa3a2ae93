package ctrl_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle"
	"github.com/settle/settle/ctrl"
	"github.com/settle/settle/internal/testenv"
)

func ExampleFromManager() {
	mgr := must(manager.New(testenv.Cluster().Config(), manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))

	deployments, err := ctrl.FromManager(mgr, &appsv1.Deployment{}, settle.FieldManager("shop-operator"))

	check(err)
	result, err := deployments.Apply(context.Background(), web(testenv.Namespace()))
	fmt.Println(result.Outcome, err)
	// Output: Created <nil>
}

func ExampleFromClient() {
	deployments, err := ctrl.FromClient(fake.NewClientBuilder().Build(), &appsv1.Deployment{})

	check(err)
	result, err := deployments.Apply(context.Background(), web("shop"))
	fmt.Println(result.Outcome, err)
	// Output: Created <nil>
}
