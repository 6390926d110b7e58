package page

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/cli"
)

// hiddenCells lists the cells that one would have to scroll to, or that spill into the next.
const hiddenCells = `[...document.querySelectorAll("th, td")].filter((n) => n.scrollWidth > n.clientWidth + 1 ||
	n.getBoundingClientRect().right > n.closest(".table").getBoundingClientRect().right + 1).map((n) => n.innerText)`

// illegibleLabels lists the charts' text that is small, is cut off, or lies on other text.
const illegibleLabels = `[...document.querySelectorAll("svg")].filter((n) => n.checkVisibility()).flatMap((svg) => {
	const frame = svg.getBoundingClientRect(), scale = frame.width / svg.viewBox.baseVal.width;
	const labels = [...svg.querySelectorAll("text")].map((n) => [n, n.getBoundingClientRect()]);
	const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
		Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
	return labels.filter(([n, box]) => parseFloat(getComputedStyle(n).fontSize) * scale < 11 ||
		box.left < frame.left - 1 || box.right > frame.right + 1 ||
		labels.some(([other, its]) => other !== n && overlap(box, its))).map(([n]) => n.textContent);
})`

// writeReport replays a log whose models have long names, with a sweep and all that adds a column.
func writeReport(b *browser) string {
	var log strings.Builder
	log.WriteString("time,model,input_tokens,output_tokens\n")
	for i := range 300 {
		pauses := i / 20 * (i / 20) * 25
		fmt.Fprintf(&log, "%d,meta-llama/Llama-3.1-70B-Instruct-%d,900,200\n", 10*i+pauses, i%2)
	}
	dir := b.TempDir()
	logFile := filepath.Join(dir, "requests.csv")
	report := filepath.Join(dir, "report.html")
	require.NoError(b, os.WriteFile(logFile, []byte(log.String()), 0o600))

	args := []string{
		"rouse", "replay", logFile, "--html", report, "--engine", "vllm", "--column", "time=time:s",
		"--sweep", "idleTimeout=1m..12m:1m",
	}
	var complaint strings.Builder
	require.Zero(b, cli.Run(b.Context(), args, nil, io.Discard, &complaint), &complaint)
	return report
}

func replayReport(b *browser) {
	run(b, chromedp.Navigate("file://"+writeReport(b)))
	require.Subset(b, b.eval(`texts("th")`), []any{"FAILED", "TPOT"})
	for _, width := range []int64{1280, 1000, 720, 560, 360} {
		b.resize(width, 800)
		for _, scheme := range []string{"light", "dark"} {
			b.prefer(scheme)
			b.screenshot(fmt.Sprint("report-", scheme, "-", width))
		}
		assert.Empty(b, b.eval(hiddenCells), width)
		assert.Empty(b, b.eval(illegibleLabels), width)
		assert.Equal(b, true, b.eval(fitsWide), width)
	}
}
