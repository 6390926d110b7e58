package model

// DefaultTenant has the requests without a key, and the keys without a tenant.
const DefaultTenant = "default"
