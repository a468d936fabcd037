//go:build !race

package damage

// stride is 1 for every harm.
const stride = 1
