package program

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPodsPathsAreFoundOnTheMachine(t *testing.T) {
	hostPath := func(name, path string) corev1.Volume {
		return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}
	}
	p := FromPod(&corev1.Pod{Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{hostPath("data", "/srv/etcd/"), hostPath("pki", "/etc/pki"), hostPath("deeper", "/secret")},
		Containers: []corev1.Container{{
			Command: []string{"/bin/etcd", "--cert-file=/pki/a.crt", "--key-file", "/pki/keys/a.key", "--sni=/pki/b.crt,/pki/b.key:name", "--in-image=/usr/x", "--url=https://host/pki/c"},
			Env:     []corev1.EnvVar{{Name: "ETCD_DATA_DIR", Value: "/data/db"}, {Name: "ETCD_CERT_FILE", Value: "/data2/overridden"}},
			VolumeMounts: []corev1.VolumeMount{
				{Name: "data", MountPath: "/data"}, {Name: "pki", MountPath: "/pki/"}, {Name: "deeper", MountPath: "/pki/keys", SubPath: "sub"},
			},
		}},
	}})
	got := []string{p.OnMachine(p.EtcdData()), p.File("cert-file"), p.File("key-file"), p.File("in-image"), p.File("absent")}
	if want := []string{"/srv/etcd/db", "/etc/pki/a.crt", "/secret/sub/a.key", "", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	named := p.NamedPaths()
	for path, want := range map[string]bool{"/etc/pki/a.crt": true, "/secret/sub/a.key": true, "/etc/pki/b.crt": true, "/etc/pki/b.key": true, "/usr/x": false, "/etc/pki/c": false} {
		if slices.Contains(named, path) != want {
			t.Errorf("%s in %q", path, named)
		}
	}
}

func TestEtcdsDataFolderFollowsItsOwnRules(t *testing.T) {
	configured, err := Program{Args: []string{"etcd", "--data-dir=/ignored", "--config-file=/c"}}.
		WithEtcdConfig("data-dir: /from/file\npeer-transport-security: {key-file: /peer.key}")
	if err != nil || configured.File("peer-key-file") != "/peer.key" {
		t.Errorf("got %q, %v", configured.Args, err)
	}
	for want, p := range map[string]Program{
		"/default.etcd": {Args: []string{"etcd"}},
		"/srv/one.etcd": {Args: []string{"etcd", "-name", "one"}, Dir: "/srv"},
		"/flag":         Program{Args: []string{"etcd", "--data-dir", "/flag/"}}.WithEtcdEnvironment(map[string]string{"ETCD_DATA_DIR": "/variable"}),
		"/from/file":    configured,
	} {
		if got := p.EtcdData(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEtcdIsTheControlPlanesOnlyIfItsAPIServerUsesIt(t *testing.T) {
	etcd := Program{Args: []string{"etcd", "--listen-client-urls=https://0.0.0.0:2379", "--advertise-client-urls=https://10.0.0.2:2379"}}
	for servers, want := range map[string]bool{
		"https://10.0.0.1:2379,https://10.0.0.2:2379": true, "https://127.0.0.1:2379": true,
		"https://10.0.0.21:2379": false, "https://10.0.0.2:12379": false, "http://127.0.0.1:4001": false,
	} {
		if got := (Program{Args: []string{"kube-apiserver", "--etcd-servers", servers}}).UsesEtcd(etcd); got != want {
			t.Errorf("%s: got %t", servers, got)
		}
	}
}
