// Package faulttest has only tests: those of package deploy against a cluster that misbehaves.
//
// TestRandomFaults runs a few seeds. SETTLE_FAULT_SEEDS=200 asks for more, and
// -run 'TestRandomFaults/seed=17$' then repeats one of them.
package faulttest
