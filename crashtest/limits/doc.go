// Package limits takes the real binary to each of its bounds, again and again, and
// holds that it refuses by name and that its memory, descriptors and disk level off.
package limits
