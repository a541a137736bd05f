package test

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages under each part's internal/, from the top down. The part's root stands above
// them all. A package may import only those of a later row.
var layers = map[string][][]string{
	"pkg/sshclient": {
		{"openssh"},
		{"auth", "hostkeys", "mux", "proxycommand"},
		{"config"},
		{"child", "fdpass"},
	},
	"pkg/tunnel": {
		{"pods"},
	},
	"pkg/audit": {
		{"repair"},
		{"survey"},
		{"discover", "gather", "diagnose"},
		{"mend", "csr"},
		{"evidence", "model", "identity", "installer"},
	},
	"pkg/teardown": {
		{"flow/node", "flow/cluster", "flow/host", "flow/restore"},
		{"flow", "evict", "endpoint", "retire"},
		{"wipe", "keepup"},
		{"rules", "kube"},
		{"inventory", "journal"},
		{"machine"},
		{"distro", "containers"},
		{"systemd"},
		{"step", "remote", "surge"},
		{"model", "backup", "balancers", "placement", "storage", "workload"},
		{"etcd", "drain", "network", "state"},
		{"program", "await"},
		{"mounts"},
	},
}

// rowOf gives -1 for the part's root.
func rowOf(rows [][]string, dir string) (row int, listed bool) {
	if dir == partOf(dir) {
		return -1, true
	}
	name := strings.TrimPrefix(dir, partOf(dir)+"/internal/")
	row = slices.IndexFunc(rows, func(names []string) bool { return slices.Contains(names, name) })
	return row, row >= 0
}

// runsDown judges an import between two packages of one part.
func runsDown(rows [][]string, from, to string) bool {
	fromRow, fromListed := rowOf(rows, from)
	toRow, toListed := rowOf(rows, to)
	return fromListed && toListed && fromRow < toRow
}

func TestImportsRunDownTheLayers(t *testing.T) {
	unseen := map[string]bool{}
	for part, rows := range layers {
		for _, name := range slices.Concat(rows...) {
			unseen[part+"/internal/"+name] = true
		}
	}
	for file, imports := range importsByFile(t) {
		dir := path.Dir(file)
		rows, layered := layers[partOf(dir)]
		if !layered {
			continue
		}
		delete(unseen, dir)
		if _, listed := rowOf(rows, dir); !listed {
			t.Errorf("%s is in a package that the table of layers lacks", file)
		}
		for _, imported := range imports {
			to := strings.TrimPrefix(imported, module)
			if partOf(to) == partOf(dir) && !runsDown(rows, dir, to) {
				t.Errorf("%s must not import %s, which is not in a lower layer", file, to)
			}
		}
	}
	for dir := range unseen {
		t.Errorf("the table of layers lists %s, which does not exist", dir)
	}
}

func TestImportsAcrossOrUpTheLayersAreCaught(t *testing.T) {
	rows := [][]string{{"flow/node", "flow/host"}, {"model"}}
	const root, internal = "pkg/engine", "pkg/engine/internal/"
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{root, internal + "model", true},
		{internal + "flow/node", internal + "model", true},
		{internal + "flow/node", internal + "flow/host", false},
		{internal + "model", internal + "flow/node", false},
		{internal + "model", root, false},
		{internal + "unlisted", internal + "model", false},
		{root, internal + "unlisted", false},
	} {
		if runsDown(rows, c.from, c.to) != c.want {
			t.Errorf("%s importing %s: want %t", c.from, c.to, c.want)
		}
	}
}
