//go:build race

package damage

// The race detector slows every harm and has little to add, so a sample will do.
const stride = 13
