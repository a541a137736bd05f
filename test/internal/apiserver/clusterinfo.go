//go:build unix

package apiserver

import (
	"context"
	"encoding/base64"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/test/internal/shell"
)

// PublishCA lets anyone read the CA in kube-public/cluster-info, as kubeadm does.
func (s *Server) PublishCA(ctx context.Context) error {
	const namespace = metav1.NamespacePublic
	named, create := metav1.ObjectMeta{Name: "cluster-info"}, metav1.CreateOptions{}
	kubeconfig := "clusters:\n- cluster:\n    certificate-authority-data: " + base64.StdEncoding.EncodeToString(s.CA.CertPEM) + "\n  name: \"\"\n"
	_, mapErr := s.Client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"kubeconfig": kubeconfig}}, create)
	_, roleErr := s.Client.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{
		ObjectMeta: named, Rules: []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}}},
	}, create)
	_, bindingErr := s.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "system:anonymous"}},
	}, create)
	if err := errors.Join(mapErr, roleErr, bindingErr); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, shell.Patience, true, func(ctx context.Context) (bool, error) {
		request := s.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("configmaps").Name(named.Name)
		return request.SetHeader("Impersonate-User", "system:anonymous").Do(ctx).Error() == nil, nil
	})
}
