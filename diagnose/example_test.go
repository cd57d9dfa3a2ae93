package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"k8s.io/client-go/kubernetes"

	"github.com/settle/settle"
	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/internal/testenv"
)

func ExampleWith() {
	ctx, clientset := context.Background(), kubernetes.NewForConfigOrDie(testenv.Cluster().Config())
	deployments := settle.For(clientset.AppsV1().Deployments, settle.FieldManager("example"))
	web := deployment("web", fate("crash=3"), annotate(logKey, "panic: cannot open database"))
	web.Namespace = testenv.Namespace()
	if _, err := deployments.Apply(ctx, web); err != nil {
		log.Fatal(err)
	}

	_, err := deployments.Wait(ctx, web, diagnose.With(clientset, diagnose.Options{}))
	if notReady, ok := errors.AsType[*settle.NotReadyError](err); ok {
		fmt.Println(notReady.Verdict.State, notReady.Verdict.Reason)
		fmt.Println(notReady.Verdict.Causes[0].Logs)
	}
	// Output:
	// Failed CrashLoop
	// [panic: cannot open database]
}
