//go:build !linux

package proc

import "syscall"

// dieWithParent leaves the job to the watchdog: only Linux has such a signal.
func dieWithParent(attr *syscall.SysProcAttr) *syscall.SysProcAttr { return attr }
