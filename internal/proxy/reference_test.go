package proxy

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/stored"
	"github.com/rouse-scaler/rouse/test/manual"
)

// refused has an error for each refusal of answerFor, but for that of a client that has left.
var refused = []error{
	ErrShutdown, errCut, errGaveWay, body.ErrStalled, memory.ErrNoRoom, errTooManyConnections, &uploadError{},
	&route.BodyError{Err: errors.New("it is not a JSON object")}, errNoModel, errUseHTTP, errBadKey,
	errWrongNamespace, errForeignOrigin, errForeignHost, route.ErrManagement, route.ErrUnlisted,
	&notFoundError{name: "qwen"}, stored.ErrNotFound, stored.ErrTimeout, body.ErrTooLarge,
	dispatch.ErrTooManyHeld, errStarting, errUpstream, errSocketRefused,
}

func TestReferenceHasEveryError(t *testing.T) {
	source, err := os.ReadFile("errors.go")
	require.NoError(t, err)
	assert.Len(t, refused, strings.Count(string(source), "return refusal(")-1, "a refusal has no example")

	const qwen = "qwen"
	loading := wait.Wait{Cause: wait.Loading}
	var answers []answer
	for _, err := range slices.Concat(refused, []error{
		&activator.WaitError{Model: qwen, Why: loading, After: 270 * time.Second},
		&activator.WaitError{Model: qwen, Why: loading, After: 270 * time.Second, Batch: true},
		&activator.WaitError{Model: qwen, Why: wait.Wait{Cause: wait.CrashLoop, Permanent: true}},
	}) {
		answers = append(answers, answerFor(err))
	}
	slices.SortStableFunc(answers, func(a, b answer) int {
		return cmp.Or(cmp.Compare(a.status, b.status), cmp.Compare(a.code, b.code))
	})
	table := manual.Table{{"Status", "Code", "Message, or an example of one"}}
	for _, a := range answers {
		table.Add(strconv.Itoa(a.status), manual.Code(a.code), a.message)
	}
	manual.Generated(t, "reference/errors.md", "errors", table.String())
}
