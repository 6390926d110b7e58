package statusview

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

var levelStyles = map[status.Level]terminal.Style{status.Warning: terminal.Yellow, status.Critical: terminal.Red}

// stateStyle keeps a model that needs attention from showing as green.
func stateStyle(m *status.Model) terminal.Style {
	if m.Attention != nil {
		return levelStyles[m.Attention.Level]
	}
	return StateStyles[m.State]
}

// needAttention lists the models that the server has marked, in its order.
func needAttention(models []status.Model) []terminal.Line {
	marked := slices.DeleteFunc(slices.Clone(models), func(m status.Model) bool { return m.Attention == nil })
	if len(marked) == 0 {
		return nil
	}
	slices.SortFunc(marked, func(a, b status.Model) int { return cmp.Compare(a.Attention.Rank, b.Attention.Rank) })
	lines := []terminal.Line{terminal.Text(terminal.Bold, "NEEDS ATTENTION")}
	for _, m := range marked {
		lines = append(lines,
			terminal.Line{{Style: stateStyle(&m), Text: fmt.Sprintf("%s/%s: ", m.Namespace, m.Name)}, {Text: m.Attention.Message}},
			terminal.Text(terminal.Plain, "  "+m.Attention.Advice))
		if m.Failure != nil && m.Failure.Cause == "" {
			lines = append(lines, lastLines(m.Failure, 3)...)
		}
	}
	return lines
}
