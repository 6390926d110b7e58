package model

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func callOf(line string) (ContainerCall, bool) {
	return (&Command{Args: strings.Fields(line)}).ContainerCall()
}

func TestClientOfAContainer(t *testing.T) {
	for line, client := range map[string]string{
		"docker run x":                           "docker",
		"/usr/bin/podman --root /r run x run":    "/usr/bin/podman --root /r",
		"sudo -n docker -H gpu container run x":  "sudo -n docker -H gpu",
		"flock -n /tmp/gpu nice podman run x":    "podman",
		"nice sudo docker run x":                 "sudo docker",
		"ssh gpu docker run x":                   "ssh gpu docker",
		"llama-server --models /srv/docker -c 1": "",
	} {
		call, _ := callOf(line)
		assert.Equal(t, client, strings.Join(call.Client, " "), line)
	}
	call, _ := callOf("docker compose run x")
	assert.Equal(t, "compose", call.Subcommand)
}

func TestCommandsThatDetach(t *testing.T) {
	for line, want := range map[string]bool{
		"docker run -d x":                          true,
		"podman run --rm -itd x":                   true,
		"docker run --gpus all --rm --detach x":    true,
		"docker run --shm-size=1g -p 1:2 -dp3:4 x": true,
		"docker compose -f f up -d":                true,
		"docker exec -d x server":                  true,
		"docker compose run --rm -d x":             true,
		"docker compose run x server -d":           false,
		"docker start x":                           true,
		"docker run --detach=false x":              false,
		"docker run --rm x server -d":              false,
		"docker run -v/data:/d --name d --rm x -d": false,
		"docker run --detach-keys a x":             false,
		"docker compose up":                        false,
		"podman start -a x":                        false,
	} {
		call, ok := callOf(line)
		assert.True(t, ok, line)
		assert.Equal(t, want, call.Detaches, line)
	}
}
