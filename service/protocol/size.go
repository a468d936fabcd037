package protocol

// Size is a bound on the encoded size of the Spec, in which every list element
// counts enough that a frame within its size is within its element count too.
func (m *Spec) Size() int {
	const fixed, element = 160, 16
	size := fixed + len(m.Kind) + len(m.Payload) + len(m.Key) + len(m.Queue) + len(m.Label) + len(m.Group) + element*len(m.After)
	for _, key := range m.AfterKeys {
		size += element + len(key)
	}
	return size
}

// CheckSize refuses a job that is past a bound. The library asks first, so that one
// oversized job does not take its whole batch with it.
func (m *Spec) CheckSize() *Error {
	switch {
	case len(m.Payload) > MaxPayload:
		return Errorf(TooLarge, "the payload is %d bytes, and may be at most %d", len(m.Payload), MaxPayload)
	case len(m.Key) > MaxKey:
		return Errorf(TooLarge, "the key is %d bytes, and may be at most %d", len(m.Key), MaxKey)
	case len(m.Label) > MaxKey:
		return Errorf(TooLarge, "the label is %d bytes, and may be at most %d", len(m.Label), MaxKey)
	case len(m.Group) > MaxKey:
		return Errorf(TooLarge, "the group is %d bytes, and may be at most %d", len(m.Group), MaxKey)
	case len(m.After)+len(m.AfterKeys) > MaxParents:
		return Errorf(TooLarge, "the job has %d dependencies, and may have at most %d", len(m.After)+len(m.AfterKeys), MaxParents)
	case m.Size() > MaxFrame-2*MaxEnvironment:
		return Errorf(TooLarge, "the job is %d bytes in all, and may be at most %d", m.Size(), MaxFrame-2*MaxEnvironment)
	}
	return nil
}
