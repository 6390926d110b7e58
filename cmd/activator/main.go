// Command activator is Rouse's endpoint for traffic: it routes, counts, holds and forwards.
package main

import (
	"os"

	"github.com/rouse-scaler/rouse/internal/app"
)

func main() { os.Exit(app.Main(app.Activator)) }
