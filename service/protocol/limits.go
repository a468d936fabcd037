package protocol

import "time"

// Bounds that every service and client share.
const (
	// MaxFrame bounds the body of a frame.
	MaxFrame = 16 << 20
	// MaxPayload bounds a job's payload, and its result.
	MaxPayload = 1 << 20
	// MaxEnvironment bounds a submitter's inherited environment.
	MaxEnvironment = 2 << 20
	// MaxChunk bounds the output carried by one frame, for each stream.
	MaxChunk = 1 << 20
	// MaxBatch bounds the jobs, ids or reports of one request. The library splits longer lists.
	MaxBatch = 4096
	// MaxParents bounds the jobs that one job waits for.
	MaxParents = 200_000
	// MaxHeld bounds the attempts that one worker instance holds.
	MaxHeld = 65_536
	// MaxName bounds the name of a queue, kind, schedule or worker instance.
	MaxName = 128
	// MaxKey bounds a key, a label and a group.
	MaxKey = 1024
	// MaxNote bounds a note and a failure's reason.
	MaxNote = 4096
	// MaxAttempts bounds a job's attempts setting.
	MaxAttempts = 65_535
	// MaxDuration bounds delays, timeouts and deadlines.
	MaxDuration = 50 * 365 * 24 * time.Hour
	// MaxWait bounds how long the service holds one request. Longer waits ask again.
	MaxWait = 5 * time.Minute
)
