package systemd

import "testing"

func TestStoppedKubeletsFlagsComeFromItsUnit(t *testing.T) {
	const unit = `ExecStart={ path=/usr/bin/kubelet ; argv[]=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_EXTRA_ARGS ; ignore_errors=no ; pid=0 }
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/b --kubeconfig=/k" KUBELET_CONFIG_ARGS=--config=/c KUBELET_EXTRA_ARGS=--root-dir=/unit`
	kubelet := Unit{shown: unit}.started(nil, "# KUBELET_EXTRA_ARGS=--root-dir=/comment\nKUBELET_EXTRA_ARGS=\"--root-dir=/first \\\n --root_dir /last\"\n")
	if got := kubelet.Flag("kubeconfig") + kubelet.Flag("config") + kubelet.Flag("root-dir"); got != "/k/c/last" {
		t.Errorf("got %s from %q", got, kubelet.Args)
	}
}

func TestStoppedUnitsPathWithSpacesStaysWhole(t *testing.T) {
	const unit = `ExecStart={ argv[]=/bin/kubelet --kubeconfig=/my files/k.conf --config /my files/c.yaml --v 2 ; ignore_errors=no }`
	kubelet := Unit{shown: unit}.started(nil, "")
	if got := kubelet.File("kubeconfig") + kubelet.File("config") + kubelet.Flag("v"); got != "/my files/k.conf/my files/c.yaml2" {
		t.Errorf("got %s from %q", got, kubelet.Args)
	}
}
