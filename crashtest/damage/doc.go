// Package damage harms a small sealed data directory in every small way, and holds
// that each answer afterwards is either the right one or "damaged".
package damage
