package catalog_test

import (
	"maps"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// file is what the model knows of an entry.
type file struct {
	at               catalog.Key
	mode             uint32
	xattr            string
	level            block.Level
	ownLevel         bool
	version, pending block.VersionID
}

func (f file) isDir() bool { return f.mode&syscall.S_IFMT == syscall.S_IFDIR }

// tree is the model: a flat table, searched from end to end.
type tree map[block.Ino]*file

// refusals is the errors that an operation may fail with. With none it must succeed.
type refusals []block.Kind

func (r *refusals) when(condition bool, kind block.Kind) {
	if condition {
		*r = append(*r, kind)
	}
}

func (t tree) at(key catalog.Key) block.Ino {
	for ino, f := range t {
		if f.at == key {
			return ino
		}
	}
	return 0
}

func (t tree) count(dir block.Ino) (children, subdirs uint32) {
	for _, f := range t {
		if f.at.Dir == dir {
			children++
			if f.isDir() {
				subdirs++
			}
		}
	}
	return children, subdirs
}

func (t tree) within(ino, top block.Ino) bool {
	return t[ino] != nil && (ino == top || t.within(t[ino].at.Dir, top))
}

func (t tree) levelIn(dir block.Ino) block.Level {
	switch d := t[dir]; {
	case d == nil:
		return block.DefaultLevel
	case d.ownLevel:
		return d.level
	default:
		return t.levelIn(d.at.Dir)
	}
}

func (t tree) checkKey(r *refusals, key catalog.Key) {
	r.when(key.Name == "..", block.ErrInvalid)
	r.when(t[key.Dir] == nil, block.ErrNotFound)
	r.when(t[key.Dir] != nil && !t[key.Dir].isDir(), block.ErrNotDir)
}

func (t tree) checkRemovable(r *refusals, ino block.Ino, asDir bool) {
	children, _ := t.count(ino)
	r.when(children > 0, block.ErrNotEmpty)
	r.when(t[ino].isDir() && !asDir, block.ErrIsDir)
	r.when(!t[ino].isDir() && asDir, block.ErrNotDir)
}

func (t tree) create(op *catalog.Create) (r refusals) {
	t.checkKey(&r, op.At)
	r.when(t.at(op.At) != 0, block.ErrExists)
	if r == nil {
		f := &file{at: op.At, mode: op.Mode}
		t[op.Ino] = f
		if !f.isDir() {
			f.level = t.levelIn(op.At.Dir)
		}
	}
	return r
}

func (t tree) remove(op *catalog.Remove) (r refusals) {
	t.checkKey(&r, op.At)
	ino := t.at(op.At)
	if ino == 0 {
		return append(r, block.ErrNotFound)
	}
	r.when(op.Only != nil && (op.Only.File != ino || op.Only.Version != t[ino].version || t[ino].pending != 0), block.ErrNotFound)
	t.checkRemovable(&r, ino, op.Dir)
	if r == nil {
		delete(t, ino)
	}
	return r
}

func (t tree) rename(op *catalog.Rename) (r refusals) {
	t.checkKey(&r, op.From)
	t.checkKey(&r, op.To)
	moved, other := t.at(op.From), t.at(op.To)
	if moved == 0 {
		return append(r, block.ErrNotFound)
	}
	r.when(other != 0 && op.NoReplace, block.ErrExists)
	r.when(other == 0 && op.Exchange, block.ErrNotFound)
	r.when(t.within(op.To.Dir, moved) || op.Exchange && t.within(op.From.Dir, other), block.ErrInvalid)
	if other != 0 && other != moved && !op.Exchange {
		t.checkRemovable(&r, other, t[moved].isDir())
	}
	if r != nil || other == moved {
		return r
	}
	t[moved].at = op.To
	if op.Exchange {
		t[other].at = op.From
	} else {
		delete(t, other)
	}
	return nil
}

// edit changes a file, unless it is missing or the change refuses.
func (t tree) edit(ino block.Ino, change func(*file, *refusals)) (r refusals) {
	if t[ino] == nil {
		return refusals{block.ErrNotFound}
	}
	edited := *t[ino]
	change(&edited, &r)
	if r == nil {
		t[ino] = &edited
	}
	return r
}

// apply runs a transaction on a copy of the model, and keeps that if no operation is
// refused. It also returns every version that the model had at some step.
func (t tree) apply(txn *catalog.Txn) (r refusals, versions map[block.VersionID]block.Ino) {
	next, versions := t.clone(), t.versions()
	for _, op := range txn.Ops {
		if r = next.applyOp(op); r != nil {
			return r, t.versions()
		}
		maps.Copy(versions, next.versions())
	}
	clear(t)
	maps.Copy(t, next)
	return nil, versions
}

func (t tree) clone() tree {
	clone := tree{}
	for ino, f := range t {
		clone[ino] = new(*f)
	}
	return clone
}

func (t tree) applyOp(op catalog.Op) refusals {
	switch {
	case op.Create != nil:
		return t.create(op.Create)
	case op.Remove != nil:
		return t.remove(op.Remove)
	case op.Rename != nil:
		return t.rename(op.Rename)
	case op.SetAttr != nil:
		return t.edit(op.SetAttr.Ino, func(f *file, _ *refusals) { f.mode = f.mode&syscall.S_IFMT | *op.SetAttr.Permissions })
	case op.SetLevel != nil:
		return t.edit(op.SetLevel.Ino, func(f *file, _ *refusals) {
			if !f.ownLevel || !op.SetLevel.UnlessOwn {
				f.level, f.ownLevel = op.SetLevel.Level, op.SetLevel.Own
			}
		})
	case op.SetXattr != nil:
		return t.edit(op.SetXattr.Ino, func(f *file, r *refusals) {
			r.when(f.xattr != "" && op.SetXattr.MustBeNew, block.ErrExists)
			r.when(f.xattr == "" && (op.SetXattr.MustExist || op.SetXattr.Remove), block.ErrNoAttribute)
			f.xattr = string(op.SetXattr.Value)
		})
	case op.Prepare != nil:
		return t.edit(op.Prepare.Ino, func(f *file, r *refusals) {
			r.when(f.isDir(), block.ErrInvalid)
			r.when(f.pending != 0, block.ErrBusy)
			r.when(op.Prepare.OnlyOver != nil && *op.Prepare.OnlyOver != f.version, block.ErrExists)
			f.pending = op.Prepare.Pending.Version.ID
		})
	}
	if f := t[op.Resolve.Ino]; f != nil && f.pending != 0 && f.pending == op.Resolve.Version {
		f.pending = 0
		if op.Resolve.Publish {
			f.version, f.level = op.Resolve.Version, block.DefaultLevel
		}
	}
	return nil
}

func (t tree) versions() map[block.VersionID]block.Ino {
	versions := map[block.VersionID]block.Ino{}
	for ino, f := range t {
		versions[f.version], versions[f.pending] = ino, ino
	}
	delete(versions, 0)
	return versions
}
