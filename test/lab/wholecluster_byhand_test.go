//go:build lab

package lab_test

import (
	"regexp"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// manual is the scripts of docs/restore.md.
type manual struct{ copy, unpackKubeadm, unpackUnits, restore string }

func readManual(t *testing.T) manual {
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/restore.md"), -1)
	expect.Equal(t, len(blocks), 4)
	return manual{blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1]}
}

// restoreByHand follows the manual for cp1, with one of its two ways to unpack.
func restoreByHand(t *testing.T, backup, unpack string) {
	steps := readManual(t)
	onWorkstation(t, "backup=$1 name=cp1\n"+steps.copy, backup)
	data := onWorkstation(t, `sed -n 's/.*"etcdData": "\(.*\)".*/\1/p' "$1/backup.json" | head -n 1`, backup)
	on(t, "cp1", "name=cp1 data=$1\n"+unpack+steps.restore, data)
	expectSecret(t)
}

func TestManualRestoresWhereThePluginCannot(t *testing.T) {
	onlyInFull(t, "it repeats by hand what the restore's own test proves")
	takesTheClusterApart(t)
	storeSecret(t)
	expect.OK(t, teardown(t, "cluster", "--confirm", clusterID(t), "--keep-kubeconfig", "--backup", "backups"))
	restoreByHand(t, onlyBackup(t, "backups"), readManual(t).unpackKubeadm)
	labHas = whoKnowsWhat
}
