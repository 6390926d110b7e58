package model

// DefaultTenant has the requests without a key, and the keys without a tenant.
const DefaultTenant = "default"

// A Tenant is what the key file says of those who share a tenant's name.
type Tenant struct {
	// Weight is its share of the pods' time, beside the other tenants'. Zero means 1.
	Weight float64
	// MaxConcurrency bounds its requests on the pods of each model. Zero means no limit.
	MaxConcurrency int
	// Batch is set if its requests get only the room that no other wants.
	Batch bool
}

// Tenants are tenants by name. One that is absent has the zero value.
type Tenants map[string]Tenant

// TenantUsage is how much of a tenant's MaxConcurrency some activators take or want.
type TenantUsage struct {
	Open     int // Requests that are held or in flight.
	InFlight int
}
