// Package diagnose says why an object is not ready, and fails it early when
// waiting is of no use.
//
//	_, err := deployments.Wait(ctx, web, diagnose.With(clientset, diagnose.Options{}))
//	// container "web" keeps crashing (exit 3, 2 restarts)
//
// [With] is for one object. A program that waits for many starts one [Doctor],
// and asks it for each verdict in place of [health.Of].
//
// Only an image that does not exist and a container that keeps crashing are
// final. Any other cause may clear, so it is reported and the object stays
// Progressing. Only pods of the revision being rolled out count, and only
// their restarts since the run began.
//
// The package only reads, and sends no request for an object that is plainly
// ready. It lists and watches pods, ReplicaSets, ControllerRevisions and
// events, and gets logs, StorageClasses and CRDs. It does without whatever it
// may not read. All text that it returns is free of terminal control sequences
// and CI log commands.
package diagnose
