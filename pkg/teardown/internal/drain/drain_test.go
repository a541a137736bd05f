package drain

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// slowWatch is an API server whose watch takes a second to end. It has no pods.
type slowWatch struct {
	hasBegun chan struct{}
	hasEnded atomic.Bool
}

func (s *slowWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		close(s.hasBegun)
		<-request.Context().Done()
		time.Sleep(time.Second)
		s.hasEnded.Store(true)
	}
	<-s.hasBegun
	return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
}

func TestWatchEndsBeforeTheDrainGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &slowWatch{hasBegun: make(chan struct{})}
		client := kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://api", Transport: server})
		d := Drain{Client: client, Node: "node1", requests: make(chan struct{}, 1)}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
		if err := d.evictAll(t.Context(), []*corev1.Pod{pod}, ""); err != nil {
			t.Fatal(err)
		}
		if !server.hasEnded.Load() {
			t.Error("the watch is still open")
		}
	})
}
