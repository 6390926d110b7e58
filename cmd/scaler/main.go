// Command scaler answers KEDA with the demand that the activators report.
package main

import (
	"os"

	"github.com/rouse-scaler/rouse/internal/app"
)

func main() { os.Exit(app.Main(app.Scaler)) }
