package diagnose

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Details is the evidence around an unready object.
type Details struct {
	// Pods are its pods of any revision, the unready ones first.
	Pods []Pod `json:"pods,omitempty"`
	// Warnings are the latest warnings about it and its unready pods, the newest first.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Pod is one pod at a glance.
type Pod struct {
	Name string `json:"name"`
	// Status is one word, such as "Running" or "CrashLoopBackOff".
	Status string `json:"status"`
	Ready  bool   `json:"ready"`
	// Restarts counts those of all containers, since the pod was created.
	Restarts int    `json:"restarts"`
	Node     string `json:"node,omitempty"`
	// Old marks a pod that is not of the revision being rolled out.
	Old bool `json:"old,omitempty"`
}

// Warning is a Warning event.
type Warning struct {
	// Object is what it is about, such as "Pod/web-0".
	Object  string `json:"object"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Count is how often it happened, and Last when it last did.
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Details returns what has been read about an unready object.
func (d *Doctor) Details(uid types.UID) Details { return Details{} }
