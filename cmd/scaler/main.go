// Command scaler answers KEDA with the demand that the activators report.
package main

import (
	"os"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

func main() { os.Exit(app.Main(config.Scaler)) }
