package surge

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

func TestSurgeOfVersion1OpensWholeAndANewerOneIsRefused(t *testing.T) {
	var pod corev1.Pod
	content, _ := os.ReadFile("testdata/pod-v1.json")
	if err := json.Unmarshal(content, &pod); err != nil {
		t.Fatal(err)
	}
	if got := workload.Of(&pod).String(); got != "the Deployment shop/api" {
		t.Errorf("it belongs to %s", got)
	}
	r, err := recordOf(&pod)
	if written, _ := json.Marshal(r); err != nil || string(written) != pod.Annotations[annotation] {
		t.Errorf("it is now written as %s, after %v", written, err)
	}
	pod.Annotations[annotation] = strings.Replace(pod.Annotations[annotation], `"version":1`, `"version":2`, 1)
	if _, err := recordOf(&pod); err == nil {
		t.Error("a newer one is acted on")
	}
}
