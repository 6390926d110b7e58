package page

import (
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// swapAndRestart watches a scaler's page on the real cluster. The first model's pod
// does not stop until the test removes it, so that no state is too brief to be seen.
func swapAndRestart(b *browser) {
	ctx, began := b.Context(), time.Now()
	r, err := rig.Start(ctx, cluster.Options{Dir: b.TempDir()})
	require.NoError(b, err)
	defer func() { assert.NoError(b, r.Close()) }()
	in, err := r.Install(ctx, rig.Config{Namespace: "page", Activators: 1, Scalers: 1, Args: []string{"--pool=main=1"}})
	require.NoError(b, err)
	defer func() { assert.NoError(b, in.Close()) }()
	pooled := rig.Fields{"pool": "main", "minStay": time.Second, "maxWait": time.Second, "idleTimeout": time.Hour}
	advised := rig.Fields{"cooldownPeriod": 900} // A shorter one would put a warning in place of the reason.
	require.NoError(b, in.Deploy(ctx,
		rig.Model{Name: "first", GPUs: 1, StopTime: 9 * time.Minute, Settings: pooled, Spec: advised},
		rig.Model{Name: "second", GPUs: 1, StopTime: time.Second, Settings: pooled, Spec: advised}))

	b.Log("the cluster is up after", time.Since(began).Round(time.Second))

	scaler := in.Scalers[0]
	b.open("http://" + scaler.AdminAddr)
	require.NoError(b, in.Chat(ctx, rig.Request{Model: "first"}).Err)
	b.await(`/^1\s+first\s+1 GPU$/.test($(".holders").innerText)`)

	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { assert.NoError(b, in.Chat(ctx, rig.Request{Model: "second"}).Err) })
	const swapping = `$("[data-part=use]").innerText === "0 of 1 GPU granted, 1 held by stopping pods" &&
		/^Requests have been held .* in line for pool main/.test($("[data-part=why]").innerText) && ` + names + `[0] === "second" &&
		texts("[data-part=why]")[1].endsWith("its next request will wake it")`
	b.await(swapping)
	b.screenshot("swap")

	require.NoError(b, scaler.Stop(ctx))
	b.await(`$("#link").innerText === "No connection"`)
	require.NoError(b, scaler.Start(ctx))
	b.await(isLive + ` && !$("#restarted").hidden && ` + swapping)
	b.screenshot("restarted")

	_, err = in.Kubectl(ctx, "", "delete", "pods", "--selector=app=first", "--force", "--grace-period=0")
	require.NoError(b, err)
	b.await(`/^1\s+second\s+1 GPU$/.test($(".holders").innerText) && $("#held").innerText === "0" && document.title === "Rouse"`)
}
