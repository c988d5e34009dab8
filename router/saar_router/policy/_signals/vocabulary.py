"""Words that tell how hard a request is, in English, Chinese and Japanese."""

from typing import NamedTuple


class Cue(NamedTuple):
    weight: float
    """Log-odds for the first such word. Further, different ones add less and less."""
    english: str
    cjk: str
    endings: tuple[str, ...] = ("s", "es", "ing", "ed")


_REASONING = Cue(
    2.1,
    """prove proof derive derivation lemma rigorous rigorously invariant refactor redesign
    rearchitect architect design migrate debug debugging diagnose troubleshoot optimize optimise
    optimization optimisation implement audit tradeoff deadlock livelock segfault linearizable
    linearizability concurrency asymptotic""",
    """证明 證明 推导 推導 重构 重構 设计 設計 迁移 遷移 调试 排查 优化 優化 实现 實現 审计 权衡
    死锁 竞态 并发 根本原因 証明 導出 リファクタ 移行 デバッグ 最適化 実装 監査 トレードオフ
    デッドロック 競合状態 並行""",
    endings=("s", "ing"),  # "Who designed it" asks for no design.
)
_TECHNICAL = Cue(
    0.65,
    """algorithm complexity distributed concurrent race leak thread async lock mutex transaction
    schema compiler parser kernel protocol cache latency throughput scalable sharding replication
    consistency consensus security vulnerability authentication encryption regression flaky
    intermittent intermittently bug crash codebase architecture migration compatibility compatible
    recursion api database backend frontend cluster kubernetes heap scheduler pipeline theorem
    integral derivative eigenvalue matrix polynomial probability converge convergence""",
    """算法 复杂度 分布式 线程 异步 事务 编译 协议 缓存 延迟 一致性 安全 漏洞 认证 兼容 递归 泄漏
    架构 架構 接口 数据库 集群 定理 积分 矩阵 概率 崩溃 アルゴリズム 計算量 分散 スレッド 非同期
    トランザクション コンパイラ プロトコル キャッシュ 整合性 脆弱性 認証 互換 再帰 リーク
    アーキテクチャ データベース 積分 行列 確率 バグ クラッシュ""",
)
_WORK = Cue(
    0.55,
    """fix add build create change modify update upgrade replace remove cancel merge split
    rewrite integrate deploy test verify plan analyze analyse investigate compare evaluate review
    explain why solve calculate compute""",
    """修复 添加 构建 创建 修改 更新 升级 替换 删除 取消 合并 重写 集成 部署 测试 验证 分析 比较
    评估 审查 解释 为什么 求解 计算 修正 追加 構築 作成 変更 削除 統合 デプロイ テスト 検証
    調査 比較 評価 レビュー 説明 なぜ 計算""",
    endings=("s", "ing"),
)
_FAILURE = Cue(
    0.5,
    "traceback stacktrace exception panic error fail failure broken",
    "报错 错误 異常 异常 失败 堆栈 エラー 例外 失敗 スタックトレース",
)
_CONSTRAINT = Cue(
    0.2,
    """without except unless only must ensure but however although if than each every per then
    after before while respectively finally""",
    """除非 除了 必须 确保 但是 保持 如果 每个 所有 然后 之后 之前 同时 分别 最后 ただし 以外 必ず
    せずに しかし もし 場合 それぞれ すべて 次に その後 最後""",
    endings=(),
)
_QUANTITY = Cue(
    0.4,
    "two three four five six both half twice double several multiple",
    "两个 三个 一半 两倍 多个 二つ 三つ 両方 半分 複数",
    endings=(),
)
_ROUTINE = Cue(
    -0.7,
    "translate summarize summarise rephrase reword proofread typo spell rename reformat joke mean",
    "翻译 翻譯 总结 摘要 润色 错别字 重命名 笑话 翻訳 要約 誤字 言い換え",
    endings=(),
)

CUES = (_REASONING, _TECHNICAL, _WORK, _FAILURE, _CONSTRAINT, _QUANTITY, _ROUTINE)


def _inflect(word: str, ending: str) -> str:
    return (word.removesuffix("e") if ending.startswith(("e", "i")) else word) + ending


ENGLISH_CUES = {
    _inflect(word, ending).encode(): place
    for place, cue in enumerate(CUES)
    for word in cue.english.split()
    for ending in ("", *cue.endings)
}
_CJK_CUES = {word: place for place, cue in enumerate(CUES) for word in cue.cjk.split()}
CJK_CUES_BY_INITIAL = {
    initial: [(word, place) for word, place in _CJK_CUES.items() if word[0] == initial]
    for initial in {word[0] for word in _CJK_CUES}
}
NEGATIONS = (b"not", b"no", b"never", b"neither", b"cannot", b"t")  # "t" is what "don't" leaves.
CJK_NEGATIONS = ("不", "没", "ない", "ません")
