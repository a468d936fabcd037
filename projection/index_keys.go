package projection

import "encoding/binary"

// keyIndex finds a job by its KeyHash in about 12 bytes a job, where a Go map would
// take 40. It is an open-addressed table, split into shards so that growing never
// pauses for long. A slot has 32 bits of the hash and the low 32 bits of the id,
// and the job's own row settles whether it matches.
type keyIndex struct {
	shards [256]keyShard
	warmed uint64 // keeps Expect's loads from being optimized away
}

type keyShard struct {
	slots []uint64 // 0 is empty; at most 4/5 are used
	used  int
}

func (k *keyIndex) locate(hash KeyHash, id uint64) (*keyShard, uint64) {
	return &k.shards[hash[0]], uint64(binary.LittleEndian.Uint32(hash[1:])|1)<<32 | uint64(uint32(id))
}

func (s *keyShard) home(slot uint64) int { return int((slot >> 32) * uint64(len(s.slots)) >> 32) }

func (s *keyShard) next(i int) int {
	if i+1 == len(s.slots) {
		return 0
	}
	return i + 1
}

// find returns the job with this key, or 0.
func (k *keyIndex) find(jobs *table, hash KeyHash, lastID uint64) uint64 {
	shard, wanted := k.locate(hash, 0)
	if shard.used == 0 {
		return 0
	}
	for i := shard.home(wanted); shard.slots[i] != 0; i = shard.next(i) {
		if shard.slots[i]>>32 != wanted>>32 {
			continue
		}
		for id := uint64(uint32(shard.slots[i])); id <= lastID; id += 1 << 32 {
			if core := jobs.core(id); core != nil && core.KeyHash == hash {
				return id
			}
		}
	}
	return 0
}

func (k *keyIndex) add(hash KeyHash, id uint64) {
	shard, slot := k.locate(hash, id)
	if 5*(shard.used+1) > 4*len(shard.slots) {
		shard.resize(shard.used + 1)
	}
	shard.insert(slot)
	shard.used++
}

func (s *keyShard) insert(slot uint64) {
	i := s.home(slot)
	for s.slots[i] != 0 {
		i = s.next(i)
	}
	s.slots[i] = slot
}

func (s *keyShard) resize(used int) {
	old := s.slots
	s.slots = make([]uint64, used*7/4+8)
	for _, slot := range old {
		if slot != 0 {
			s.insert(slot)
		}
	}
}

func (k *keyIndex) remove(hash KeyHash, id uint64) {
	shard, slot := k.locate(hash, id)
	hole := shard.home(slot)
	for shard.slots[hole] != slot {
		if shard.slots[hole] == 0 {
			panic("projection: a forgotten job was not in the key index")
		}
		hole = shard.next(hole)
	}
	// Move back each later slot that a search would no longer reach across the hole.
	n := len(shard.slots)
	for i := shard.next(hole); shard.slots[i] != 0; i = shard.next(i) {
		if (i-shard.home(shard.slots[i])+n)%n >= (i-hole+n)%n {
			shard.slots[hole], hole = shard.slots[i], i
		}
	}
	shard.slots[hole] = 0
	if shard.used--; n > 64 && shard.used < n/8 {
		shard.resize(shard.used)
	}
}

// rebuild indexes every job, with the shards sized beforehand.
func (k *keyIndex) rebuild(s *State) {
	for i := range k.shards {
		k.shards[i].resize(s.Len() / len(k.shards))
	}
	for job := range s.Jobs() {
		k.add(job.KeyHash, job.ID)
	}
}

// Expect says that these jobs are about to be decided. Each key's look-up misses the
// processor's cache, and fetched together the misses overlap.
func (s *State) Expect(requests []Submission) {
	k := &s.index.keys
	for i := range requests {
		if shard, wanted := k.locate(requests[i].KeyHash, 0); shard.used > 0 {
			k.warmed ^= shard.slots[shard.home(wanted)]
		}
	}
}

// FindKey returns the owner's job with this key. Without Serve it looks through every job.
func (s *State) FindKey(owner, key string) (Job, bool) {
	hash := HashKey(owner, key)
	if s.index != nil {
		return s.Job(s.index.keys.find(&s.jobs, hash, s.LastID))
	}
	for job := range s.Select(Selection{Falling: true, Match: func(core *Core) bool { return core.KeyHash == hash }}) {
		return job, true
	}
	return Job{}, false
}
