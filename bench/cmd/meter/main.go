//go:build unix

// Command meter runs a command, with its output on standard error, and prints
// when it started and ended (Unix nanoseconds) and its peak memory (bytes).
//
// It is a process of its own because Linux counts a parent's peak memory
// towards its child's, and the benchmark is large: it hosts the simulated nodes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: meter COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := meter(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func meter(program string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	end := start.Add(time.Since(start))
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Println(start.UnixNano(), end.UnixNano(), peak)
	return nil
}
