// Command install fills the sandbox's cache and prints the folder of the
// binaries, so that no test's clock runs during a download or a build.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/settle/settle/sandbox"
)

func main() {
	dir, err := sandbox.Install(context.Background(), sandbox.Options{Progress: os.Stderr})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
