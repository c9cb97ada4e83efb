-- A question-and-answer site over ten years. A few users, posts and tags draw most of the activity, and columns
-- depend on each other (score on votes, views on score, reputation on posts), which the planner does not know.
select setseed(0.25);
select greatest(8000 * :scale, 50)::int as users, greatest(8000 * :scale, 50)::int as questions,
       greatest(20000 * :scale, 125)::int as posts \gset

-- A whole number from 1 to n, the low ones likelier as the power grows.
create function skewed(n int, power float8) returns int language sql
    as 'select least(1 + floor(n * random() ^ power)::int, n)';
-- The same skew, with the popular numbers spread over the range.
create function popular(n int, power float8) returns int language sql
    as 'select 1 + (skewed(n, power)::bigint * 104729 % n)::int';
create function words(n int) returns text language sql as $$
    select string_agg((array['the', 'how', 'to', 'in', 'with', 'error', 'list', 'file', 'query', 'value', 'table',
        'string', 'index', 'thanks', 'function', 'array', 'server', 'memory', 'slow', 'update', 'join', 'thread',
        'cache', 'install', 'duplicate', 'proof', 'matrix', 'socket', 'unicode', 'deadlock'])[skewed(30, 2.5)], ' ')
    from generate_series(1, n) $$;
create function site_day(share float8) returns timestamp language sql
    as $$select date_trunc('second', timestamp '2014-01-01' + share ^ 0.7 * interval '3650 days')$$;

create temporary table people as
select id, site_day(0.9 * id / :users) as created from generate_series(1, :users) id;

create temporary table questions as
select id, site_day(share) as created, skewed(greatest((:users * share)::int, 1), 2.2) as owner_id
from (select id, id::float8 / :questions as share from generate_series(1, :questions) id) q;

create temporary table written as
select id, null::int as parent_id, owner_id, created from questions
union all
select a.id, q.id, skewed(greatest(q.id, 1), 3.5), q.created + random() ^ 6 * interval '400 days'
from (select id, popular(:questions, 1.5) as parent_id from generate_series(:questions + 1, :posts) id) a
join questions q on q.id = a.parent_id;

create table votes as
select v.id, v.post_id,
       case when v.draw < 0.74 then 'up' when v.draw < 0.84 then 'down' when v.draw < 0.94 then 'favorite'
            when v.draw < 0.99 then 'close' else 'bounty' end as kind,
       case when v.draw >= 0.84 then skewed(:users, 3) end as user_id,
       case when v.draw >= 0.99 then 50 * skewed(10, 3) else 0 end as bounty,
       date_trunc('day', w.created + random() ^ 5 * interval '900 days') as created
from (select id, popular(:posts, 2.2) as post_id, random() as draw from generate_series(1, 4 * :posts) id) v
join written w on w.id = v.post_id order by created, id;

create table comments as
select c.id, c.post_id, case when random() < 0.25 then w.owner_id else skewed(:users, 3.5) end as user_id,
       skewed(20, 9) - 1 as score, words(3 + skewed(25, 2)) as body,
       w.created + random() ^ 6 * interval '200 days' as created
from (select id, popular(:posts, 1.6) as post_id from generate_series(1, 2 * :posts) id) c
join written w on w.id = c.post_id order by created, id;

create table posts as
select w.id, case when w.parent_id is null then 'question' else 'answer' end as kind, w.parent_id, w.owner_id,
       coalesce(v.score, 0) as score,
       case when w.parent_id is null then ((abs(coalesce(v.score, 0)) + 1) * 20 * exp(4 * random()))::int else 0 end
           as views,
       coalesce(a.answers, 0) as answers, w.parent_id is null and v.closes > 0 is true as closed,
       case when w.parent_id is null then words(4 + skewed(8, 1)) end as title,
       words(10 + skewed(90, 3)) as body, w.created
from written w
left join (select post_id, sum((kind = 'up')::int - (kind = 'down')::int)::int as score,
                  count(*) filter (where kind = 'close') as closes from votes group by 1) v on v.post_id = w.id
left join (select parent_id, count(*)::int as answers from written group by 1) a on a.parent_id = w.id
order by w.created, w.id;

create table users as
select u.id, 'user ' || left(md5(u.id::text), 4 + skewed(8, 1)) as name,
       greatest(1 + 10 * coalesce(p.score, 0), 1)::int + 100 * (random() < 0.3)::int as reputation,
       (coalesce(p.posts, 0) * 30 * random())::int as profile_views,
       case when random() < 0.4 or p.posts > 5 then
           (array['United States', 'India', 'Germany', 'United Kingdom', 'Canada', 'France', 'Brazil', 'Australia',
                  'Poland', 'Japan', 'Nigeria', 'Sweden'])[skewed(12, 2.5)] end as country,
       case when random() < 0.3 then words(skewed(40, 2)) end as about, u.created
from people u
left join (select owner_id, sum(score) as score, count(*) as posts from posts group by 1) p on p.owner_id = u.id
order by u.id;

create table badges as
select b.id, b.user_id, 'badge ' || b.number as name,
       case when b.number > 50 then 'gold' when b.number > 25 then 'silver' else 'bronze' end as class,
       u.created + random() * (timestamp '2024-01-01' - u.created) as created
from (select id, skewed(:users, 2.5) as user_id, skewed(60, 3) as number from generate_series(1, :posts) id) b
join people u on u.id = b.user_id order by created, id;

create table post_tags as
select distinct post_id, tag_id
from (select q.id as post_id, case when n = 1 then 1 + q.owner_id % 12 else skewed(400, 3) end as tag_id
      from questions q, generate_series(1, 5) n where n = 1 or (q.id * 31 + n * 17) % 7 < 3) t
order by 1, 2;

create table tags as
select id, 'tag-' || id as name, (select count(*) from post_tags where tag_id = id)::int as uses
from generate_series(1, 400) id;

create table links as
select id, post_id, skewed(post_id - 1, 3) as target_id,
       case when random() < 0.2 then 'duplicate' else 'related' end as kind
from (select id, 1 + skewed(:questions - 1, 0.8) as post_id from generate_series(1, :questions / 2) id) l;

alter table users add primary key (id);
alter table posts add primary key (id);
alter table comments add primary key (id);
alter table votes add primary key (id);
alter table badges add primary key (id);
alter table tags add primary key (id);
alter table post_tags add primary key (post_id, tag_id);
alter table links add primary key (id);
drop function skewed, popular, words, site_day;
