package model

// A SettingHelp describes a setting, for the reference and for a shell's completion. Its text is Markdown.
type SettingHelp struct {
	Key, Default, Meaning string
}

// A SettingGroup is the settings of one subject.
type SettingGroup struct {
	Title    string
	Settings []SettingHelp
}

// SettingGroups has each of Keys once.
var SettingGroups = []SettingGroup{
	{"Names and routes", nameSettings},
	{"Reaching the pods", podSettings},
	{"Scaling", scalingSettings},
	{"Pools", poolSettings},
	{"Held requests", holdSettings},
}

var nameSettings = []SettingHelp{
	{
		"model", "The workload's name",
		"The name that clients send. An object that has `hosts` or `pathPrefix` and does not set this is a " +
			"plain service",
	},
	{
		"aliases", "",
		"A list of further names for the model",
	},
	{
		"renamedAliases", "",
		"A list of further names that the server does not know. Rouse renames them to `servedName`, or else " +
			"to `model`",
	},
	{
		"servedName", "",
		"The name that the server expects, if it differs. Rouse renames requests to it",
	},
	{
		"contextLength", "What the server said when it was last up",
		"The context length in tokens, for the model listings",
	},
	{
		"hosts", "",
		"A list of hosts whose requests go to this object. `*.example.com` and `*` are wildcards",
	},
	{
		"pathPrefix", "",
		"A path under which requests go to this object",
	},
	{
		"stripPrefix", "`false`",
		"Whether to remove `pathPrefix` before forwarding",
	},
	{
		"routes", "",
		"A list of further paths that clients may call, each with what lies below it. `*` is every path but " +
			"the management routes",
	},
}

var podSettings = []SettingHelp{
	{
		"service", "The workload's name",
		"The Service whose endpoints are the model's pods",
	},
	{
		"port", "The port named `http`, or else `serve`, or else the first",
		"A port of that Service, by name, number or `targetPort`",
	},
	{
		"via", "`pods`",
		"`service` makes Rouse call the Service in place of the pods, for a mesh",
	},
	{
		"readinessPath", "`/health`",
		"The path that Rouse checks before it uses a pod",
	},
}

var scalingSettings = []SettingHelp{
	{
		"window", "`--window`, which is `30s`",
		"The period over which the request rate is measured. It must be at least `100ms`",
	},
	{
		"targetTTFT", "From the pod's own speed",
		"The time to the first token that nine requests in ten should keep to, with its unit: `2s`",
	},
	{
		"targetTPOT", "From the pod's own speed",
		"The time for each further token of a stream that nine in ten should keep to: `50ms`",
	},
	{
		"capacityRPS", "Measured, or `1` for a plain service and with `--mirror`",
		"The requests per second that one replica handles. It takes the place of the measured capacity. " +
			"`--capacity-rps` gives it to each model that has no `maxConcurrency`, and to each variant",
	},
	{
		"maxConcurrency", "No bound",
		"The most requests that one pod gets at a time. The model is then sized by its load too",
	},
	{
		"affinity", "`none`",
		"`prefix` keeps a session or conversation on one pod, within a bound on load",
	},
	{
		"minReplicasOnWake", "`--min-replicas-on-wake`, which is `1`",
		"The fewest replicas while the model is active",
	},
	{
		"maxReplicas", "`maxReplicaCount` if that is set, or else `--max-replicas`",
		"The most replicas that Rouse asks for",
	},
	{
		"idleTimeout", "`window`. In a pool, until its GPUs are needed",
		"How long the model stays active after a request. If you set it, the model then sleeps without " +
			"waiting for KEDA's cooldown",
	},
	{
		"wakeTimeout", "`30m`",
		"How long a wake keeps the model active without a ready pod",
	},
	{
		"podMetric", "",
		"A gauge on the pods, by which the model is sized too",
	},
	{
		"podMetricTarget", "",
		"How much of that gauge one replica handles",
	},
	{
		"cost", "",
		"The cost of one replica. Setting it makes the object a variant",
	},
	{
		"trafficWeight", "",
		"The object's share of its model's requests, as for a canary. It cannot be mixed with `cost`",
	},
	{
		"follows", "",
		"The ScaledObject that this one scales with. Setting it makes the object a role",
	},
	{
		"minRatio", "`1`",
		"The fewest replicas that a role has for each replica of the object that it follows",
	},
	{
		"maxRatio", "No limit",
		"The most replicas that a role has for each replica of the object that it follows",
	},
}

var poolSettings = []SettingHelp{
	{
		"pool", "",
		"The pool whose GPUs the model uses",
	},
	{
		"gpus", "`1`",
		"The GPUs that one replica takes, in its pool and in the accounts. It may be a fraction",
	},
	{
		"priority", "`0`",
		"A model with a higher number gets GPUs first, and loses them last",
	},
	{
		"minStay", "The time that it last took to load or, if it parks, to unpark. At least `5s`",
		"How long the model keeps its GPUs once it is ready",
	},
	{
		"maxWait", "`1m`",
		"How long the model waits before a busy one of the same priority is evicted for it",
	},
	{
		"drainTimeout", "`10m`",
		"How long the model's open requests may hold up its eviction while another model waits, or under " +
			"`rouse serve` its changed command. They are then cut",
	},
	{
		"park", "",
		"`vllm` or `ollama`: the kind of server, which is then parked in place of being stopped. It needs a " +
			"`pool`",
	},
	{
		"parkedGPUs", "`0`",
		"The GPUs that a parked replica still takes. It must be less than `gpus`",
	},
}

var holdSettings = []SettingHelp{
	{
		"holdTimeout", "`4m30s`",
		"How long a request is held. Unless you set this, a request that gets heartbeats is held for " +
			"`wakeTimeout`, since its client can no longer retry",
	},
	{
		"maxHeld", "`1000`",
		"The most requests that each activator holds for the model, of all tenants together",
	},
	{
		"heartbeatAfter", "`20s`",
		"How long a held stream waits for its first heartbeat. `0` turns them off",
	},
	{
		"fallbackModel", "",
		"A model that answers while this one wakes",
	},
	{
		"fallbackRemote", "",
		"An API outside the cluster that answers while this model wakes or is full",
	},
	{
		"fallbackAfter", "`0s`",
		"How long a request is held before it goes to either fallback",
	},
}
