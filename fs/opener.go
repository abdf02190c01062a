package fs

// openerOf is the node.Opener of a handle.
type openerOf struct {
	fs *FS
	h  *handle
}

func (o openerOf) Released() bool {
	return o.h.releasing.Load() || o.fs.barrier.pass(o.fs.server, o.h.releasing.Load)
}

func (o openerOf) Exiting() bool {
	closer := process(o.h.closer.Load()).stat()
	return closer.exiting && !closer.zombie
}

func (o openerOf) Failure(asFlushed bool) error {
	h := o.h
	if h.putter == nil {
		return nil
	}
	err := h.putter.failure(asFlushed, h.flushed.Load())
	o.fs.ioStatus("close", h, err) // no call is left to fail, so this is for the log and for status
	return err
}

func (o openerOf) Close() {
	if o.h.putter != nil {
		o.h.putter.close()
	}
}
