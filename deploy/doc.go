// Package deploy deploys a set of objects as one step: afterwards the new
// version is ready, or the old one is back.
//
//	deployer, err := deploy.New(config, deploy.Options{Namespace: "shop"})
//	...
//	objects, err := manifest.Load(manifest.Input{Paths: []string{"deploy/"}})
//	...
//	result, err := deployer.Apply(ctx, "shop", objects)
//
// [Deployer.Apply] plans, checks every change with a dry run, locks the set,
// records its intent, applies in order, and waits. Then it prunes what the set
// no longer has, or rolls back. It deletes no data unless told to. A run that
// changes nothing writes nothing, and the next run repairs one that was killed.
//
// Every method that returns a [Result] returns one with an error too. No Secret
// value and no terminal control sequence appears in a result, an event or an error.
package deploy
