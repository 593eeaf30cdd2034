// Command pinch applies Salt states over SSH, with nothing installed on the target.
package main

import (
	"os"

	"pinch/cmd/pinch/internal/ui/cli"
	"pinch/internal/base/heap"
)

func main() {
	heap.DelayFirstCollection()
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
