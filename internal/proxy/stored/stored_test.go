package stored

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestWatchLearnsOnlyTheResponsesOwnID(t *testing.T) {
	for answer, learnt := range map[string]bool{
		`{"id":"r1","object":"response"}`:                                                                                true,
		`{ "output": [{"id":"other"}], "text":"\"id\":\"other\"", "id" : "r1" }`:                                         true,
		"event: response.created\ndata: " + `{"type":"response.created","response":{"created_at":1,"id":"r1"}}` + "\n\n": true,
		`{"output":[{"id":"r1"}]}`:                                                                                       false,
		`{"id":"r12"}`:                                                                                                   false,
		`{"id":"r1`:                                                                                                      false,
		`{"instructions":"` + strings.Repeat("x", maxHead) + `","id":"r1"}`:                                              false,
	} {
		f := NewFinder(nil)
		slowly := io.NopCloser(iotest.OneByteReader(strings.NewReader(answer)))
		got, err := io.ReadAll(f.Watch(slowly, Place{Addr: "a"}, func(string) {}))
		require.NoError(t, err)
		assert.Equal(t, answer, string(got))
		_, ok := f.Recall("r1")
		assert.Equal(t, learnt, ok, answer)
		assert.LessOrEqual(t, f.places.Len(), 1, answer)
	}
}

func TestTheOldestIsForgotten(t *testing.T) {
	f := NewFinder(nil)
	for i := range remembered + 1 {
		f.remember(fmt.Sprint(i), Place{})
	}
	_, first := f.Recall("0")
	_, second := f.Recall("1")
	assert.Equal(t, []bool{false, true}, []bool{first, second})
}

func TestAnotherNamespaceCannotTakeOverAnID(t *testing.T) {
	f, owner := NewFinder(nil), Place{Model: model.Key{Namespace: "owner"}}
	f.remember("r1", owner)
	f.remember("r1", Place{Model: model.Key{Namespace: "other"}})
	got, _ := f.Recall("r1")
	assert.Equal(t, owner, got)
}

func TestEachTenantsSearchesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials atomic.Int64
		f := NewFinder(podclient.New(func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			conn, pod := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, pod) }() // It never answers.
			return conn, nil
		}))
		s := Search{Reference: route.Reference{ID: "r1", Path: "/v1/responses/r1"}, Header: map[string][]string{}}
		for range 100 {
			s.Among = append(s.Among, Candidate{Place: Place{Addr: "127.0.0.1:1"}})
		}
		var searches sync.WaitGroup
		for _, tenant := range []string{"a", "a", "a", "b"} {
			searches.Go(func() {
				s := s
				s.Tenant = tenant
				_, err := f.Search(t.Context(), s)
				assert.ErrorIs(t, err, ErrTimeout)
			})
		}
		synctest.Wait()
		assert.EqualValues(t, 2*maxQuestions, dials.Load())
		searches.Wait()
	})
}
