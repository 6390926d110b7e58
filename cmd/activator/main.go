// Command activator is Rouse's endpoint for traffic: it routes, counts, holds and forwards.
package main

import (
	"os"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

func main() { os.Exit(app.Main(config.Activator)) }
