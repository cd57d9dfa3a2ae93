package site

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	flowv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// user names the tools' ServiceAccount and its FlowSchema. The API server
// counts requests by FlowSchema, so counting puts nothing in a tool's way.
const user = "bench"

var dispatched = regexp.MustCompile(`(?m)^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="` + user + `".*\} (\S+)$`)

// Requests returns how many requests have come by any Route, watches included.
func (s *Site) Requests(ctx context.Context) (int, error) {
	metrics, err := s.Admin.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("read the server's metrics: %w", err)
	}
	match := dispatched.FindSubmatch(metrics)
	if match == nil {
		return 0, nil
	}
	count, err := strconv.ParseFloat(string(match[1]), 64)
	return int(count), err
}

// addUser makes an administrator that is exempt from the server's queues, as the sandbox's own is.
func (s *Site) addUser(ctx context.Context) error {
	name, create := metav1.ObjectMeta{Name: user}, metav1.CreateOptions{}
	accounts := s.Admin.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, create); err != nil {
		return err
	}
	if _, err := s.Admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceDefault, Name: user}},
	}, create); err != nil {
		return err
	}
	if _, err := s.Admin.FlowcontrolV1().FlowSchemas().Create(ctx, &flowv1.FlowSchema{ObjectMeta: name, Spec: everyRequest()}, create); err != nil {
		return err
	}
	token, err := accounts.CreateToken(ctx, user, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))},
	}, create)
	if err != nil {
		return err
	}
	s.token = token.Status.Token
	return s.awaitUser(ctx)
}

func everyRequest() flowv1.FlowSchemaSpec {
	all := []string{"*"}
	return flowv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowv1.PriorityLevelConfigurationReference{Name: flowv1.PriorityLevelConfigurationNameExempt},
		MatchingPrecedence:         2,
		Rules: []flowv1.PolicyRulesWithSubjects{{
			Subjects: []flowv1.Subject{{
				Kind:           flowv1.SubjectKindServiceAccount,
				ServiceAccount: &flowv1.ServiceAccountSubject{Namespace: metav1.NamespaceDefault, Name: user},
			}},
			ResourceRules:    []flowv1.ResourcePolicyRule{{Verbs: all, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true}},
			NonResourceRules: []flowv1.NonResourcePolicyRule{{Verbs: all, NonResourceURLs: all}},
		}},
	}
}

// awaitUser returns once the user's requests are allowed and counted.
func (s *Site) awaitUser(ctx context.Context) error {
	config := s.Config()
	config.BearerToken = s.token
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, refusal := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		count, err := s.Requests(ctx)
		return refusal == nil && count > 0, err
	})
	if err != nil {
		return fmt.Errorf("wait for the server to count the requests of %q: %w", user, err)
	}
	return nil
}
