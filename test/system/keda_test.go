package system

import (
	"io"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
)

func TestPushesFollowEdgesNotTime(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "window: 5"))
		a, s := start()
		pushes := s.keda("m").listen()

		stop := a.steadily("m", 100*time.Millisecond)
		w.pass(10 * time.Second)
		assert.Equal(w, 5, pushes.n(), "the edge, and repeats that back off while requests wait")
		pod.up()
		w.pass(20 * time.Second)
		assert.Equal(w, 5, pushes.n(), "a running model needs none")
		assert.Equal(w, 1, s.keda("m").listen().n(), "but a new stream gets one")

		stop()
		w.pass(5 * time.Second)
		a.ask("m")
		w.pass(0)
		assert.Equal(w, 6, pushes.n(), "the first request after a silence")

		w.pass(time.Second)
		pod.kill()
		w.pass(0)
		a.begin(chat("m"))
		w.pass(0)
		assert.Equal(w, 7, pushes.n(), "an active model that has lost its pods")
	})
}

func TestKEDAMayKnowAnObjectFirst(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models()
		a, s := start()
		keda := s.keda("new")
		pushes := keda.listen()
		spec, err := keda.GetMetricSpec(w.Context(), keda.ref)
		require.NoError(w, err)
		assert.Equal(w, int64(1), spec.GetMetricSpecs()[0].GetTargetSize())
		_, err = keda.poll()
		assert.ErrorContains(w, err, "default/new")
		_, err = keda.IsActive(w.Context(), keda.ref)
		assert.Error(w, err, "an unknown object is never called inactive")

		w.models(`model: new`)
		assert.Zero(w, keda.desired(), "a call waits a moment for the catalog")
		w.pass(time.Second)
		a.begin(chat("new"))
		w.pass(0)
		assert.NotZero(w, pushes.n())
	})
}

func TestTriggerMistakeNamesKeyAndValue(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m`)
		keda := w.activator().keda("m")
		keda.ref.ScalerMetadata = map[string]string{"scalerAddress": "x:1", "capacityRPS": "lots"}
		_, err := keda.poll()
		assert.ErrorContains(w, err, `capacityRPS: "lots"`)
		_, err = keda.IsActive(w.Context(), keda.ref)
		assert.Error(w, err, "an object that cannot be served is never called inactive")
	})
}

func TestTriggerMistakeDoesNotStopAModelOfAFile(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.sleepingPod(nil).entry("m"))
		a, s := start()
		a.begin(chat("m"))
		w.pass(5 * time.Second)
		keda := s.keda("m")
		keda.ref.ScalerMetadata = map[string]string{"capacityRPS": "lots"}
		assert.Equal(w, 1, keda.desired())
		assert.Contains(w, s.status().Models[0].Error, `capacityRPS: "lots"`)
		assert.Equal(w, 1.0, s.metric("rouse_invalid_objects"))

		keda.ref.ScalerMetadata = nil
		assert.Equal(w, 1, keda.desired())
		assert.Zero(w, s.metric("rouse_invalid_objects"))
	})
}

func TestKEDACannotReachAcrossNamespaces(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: busy, namespace: other`, `model: m`)
		a := w.activator()
		a.begin(chat("busy"))
		w.pass(0)
		keda := a.keda("m")
		keda.ref.ScalerMetadata = map[string]string{"model": "busy", "maxReplicas": "1"}
		assert.Zero(w, keda.desired())
		_, err := a.keda("busy").poll()
		assert.ErrorContains(w, err, "NotFound")
	})
}

func TestStreamEndsWithOKOnceAndNeverDuringAWake(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m"))
		a := w.activator()
		keda := a.keda("m")
		first := keda.listen()
		a.begin(chat("m"))
		w.pass(2 * time.Minute)
		require.Empty(w, first.ended)
		pod.up()
		assert.ErrorIs(w, <-first.ended, io.EOF)

		second := keda.listen()
		w.pass(5 * time.Minute)
		require.Empty(w, second.ended)
		a.stop()
		assert.ErrorIs(w, <-second.ended, io.EOF, "shutdown ends it with OK too")
	})
}

func TestHealthAndReflection(t *testing.T) {
	w := onLoopback(t)
	w.models()
	conn := w.grpcClient(w.activator().grpc)
	health, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	assert.Equal(t, healthpb.HealthCheckResponse_SERVING, health.GetStatus())

	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	answer, err := stream.Recv()
	require.NoError(t, err)
	assert.Contains(t, answer.String(), pb.ExternalScaler_ServiceDesc.ServiceName)
}
