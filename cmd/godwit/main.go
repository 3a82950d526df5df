// Command godwit is a message broker that takes the place of Apache ActiveMQ Classic.
package main

import (
	"os"

	"github.com/godwit-mq/godwit/internal/cli"
)

func main() { os.Exit(cli.Main(nil)) }
